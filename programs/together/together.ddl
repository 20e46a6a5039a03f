# Extract addresses, repair them, and predict over the map which homes have lead pipes. The data is simulated.
@input("homes.csv")    Home(@key id int, line text, lead bool).
@input("labelled.csv") Known(id int, house text, street text, city text, zip text).
@master @input("zips.csv") Zip(@key zip text, city text, @crs(4326) @from(lon, lat) centre point).

# 1. Extract. A parse whose city and zip code agree with the master table moves up.
Parsed?(@key id int, house text, street text, city text, zip text).

@examples(Known) @top(10) @once(house, street, city, zip)
extract Parsed from Home[line].

Town(c) :- Zip(_, c, _).
town: @weight(6) Parsed(id: i, city: c) :- Town(c).
pair: @weight(6) Parsed(id: i, city: c, zip: z) :- Zip(z, c, _).

# 2. Repair what no parse can: typos, and zip codes that are missing.
Address(@key id int, house text, street text, city text, zip text).
Address(i, h, s, c, z) :- Parsed(i, h, s, c, z).

@master Sole(city text, zip text).    # the cities that have one zip code
Sole(c, z) :- Zip(z, c, _), !EXISTS[Zip(other, c, _), other != z].

by_zip:  md Address[zip] = Zip[zip] -> Address[city] = Zip[city].
by_city: md Address[city] = Sole[city] -> Address[zip] = Sole[zip].

# 3. Predict. Inspected homes inform those near them.
Located(i, p, lead) :- repaired Address(id: i, zip: z), Zip(z, _, p), Home(i, _, lead).

@spatial Lead?(id int, @crs(4326) location point).
Lead(i, p) = lead :- Located(i, p, lead).
bias: @weight(?) Lead(i, p) :- Located(i, p, _).

@output ToInspect(id, city, risk) :-
    Lead(id, _) @ risk, risk > 0.5, Home(id, _, lead), lead is null, repaired Address(id: id, city: city).

# "106-B Harby Road East Rosarwick 53279": the table knows no East Rosarwick, so "East" goes to the street.
#> Address: 41, 106-B, Harby Road East, Rosarwick, 53279
#> Address.changes: 33, 33, city, Corkinien, Corkinden
#> Address.changes: 73, 73, zip, 42134, 42834
#> ToInspect: 17, Fardunby, 0.9
