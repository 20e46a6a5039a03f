"""Small classes of common words, in lower case without accents or dots. Training learns what each is worth.

Saved models depend on these lists: a change needs a new `FEATURE_SET`.
"""

CLASSES = {
    "month": """january february march april may june july august september october november december jan feb mar apr
        jun jul aug sep sept oct nov dec spring summer fall autumn winter janvier fevrier mars avril mai juin juillet
        aout septembre octobre novembre decembre januar februar marz juni juli oktober dezember""",
    "compass": "n s e w ne nw se sw north south east west northeast northwest southeast southwest so no",
    "street": """street st str avenue ave av road rd boulevard blvd drive dr lane ln court ct place pl way wy circle cir
        parkway pkwy pky terrace ter terr trail trl square sq plaza plz loop alley aly pike turnpike tpke expressway
        expy freeway fwy highway hwy crescent close row walk path run crossing xing cove cv bypass
        avenu blv crt pky hiway trace causeway cswy""",
    "terrain": """ridge rdg hill hills hl point pt creek crk park grove view vista valley heights hts harbor landing
        meadow meadows woods hollow bend glen commons gardens green manor knoll pass spur estates village island""",
    "corner": "corner junction jct intersection near opposite mile milepost marker exit",
    "route": "highway hwy hiway route rte rt county co state us interstate fm cr sr rue via calle camino avenida",
    "unit": """apartment apt suite ste unit room rm floor fl flr flat lot space spc office ofc trailer trlr penthouse ph
        basement bsmt rear front upper lower lobby level dept""",
    "building": """building bldg tower towers hall center centre ctr mall plaza house complex campus station hospital
        airport hotel wing annex""",
    "post": "po box pob pobox drawer bag pmb lockbox mailbox postfach",
    "rural": "rr hc hcr rural rfd star psc",
    "region": """al ak az ar ca co ct de dc fl ga hi id il in ia ks ky la me md ma mi mn ms mo mt ne nv nh nj nm ny nc
        nd oh ok or pa pr ri sc sd tn tx ut vt va wa wv wi wy bc qc nsw""",
    "state": """alabama alaska arizona arkansas california colorado connecticut delaware florida georgia hawaii idaho
        illinois indiana iowa kansas kentucky louisiana maine maryland massachusetts michigan minnesota mississippi
        missouri montana nebraska nevada hampshire jersey mexico york carolina dakota ohio oklahoma oregon pennsylvania
        rhode tennessee texas utah vermont virginia washington wisconsin wyoming ontario quebec alberta calif mass""",
    "country": """usa uk america states kingdom england scotland ireland canada france germany italy spain portugal
        netherlands holland belgium switzerland austria sweden norway denmark finland poland hungary greece russia
        israel egypt turkey india china japan korea taiwan singapore australia zealand brazil argentina chile""",
    "city": """london paris berlin rome madrid vienna amsterdam brussels zurich geneva munich heidelberg frankfurt
        stockholm copenhagen prague moscow tokyo kyoto beijing delhi sydney melbourne toronto montreal vancouver oxford
        cambridge edinburgh dublin york boston chicago philadelphia pittsburgh seattle portland denver dallas houston
        austin atlanta miami orlando baltimore detroit minneapolis phoenix francisco angeles diego jose orleans""",
    "town": "san santa los las saint fort ft mount mt new port lake city beach springs falls heights park valley hills",
    "organisation": """university univ universite universitat universidad universita institute inst institut college
        school department dept laboratory laboratories lab labs faculty division academy agency ministry center""",
    "company": "inc ltd llc llp corp corporation company co gmbh plc associates group sons bank services trust",
    "publisher": """press publishers publisher publishing publications pub books verlag editions springer wiley elsevier
        kluwer addison prentice mcgraw kaufmann morgan academic routledge macmillan penguin erlbaum sage blackwell""",
    "meeting": """proceedings proc procs conference conf symposium symp workshop congress meeting colloquium annual
        international intl int national advances handbook""",
    "periodical": """journal transactions trans letters lett review reviews rev bulletin bull magazine annals ann acta
        communications comm quarterly revue zeitschrift newsletter notices surveys""",
    "society": "acm ieee siam aaai ifip usenix society soc association assoc",
    "report": "technical tech report rep tr thesis dissertation diss phd master masters memo manuscript preprint",
    "editor": "ed eds editor editors edited hrsg hg dir",
    "contributor": "translated translator trans transl trad directed director produced producer",
    "edition": "edition edn ed revised reprint aufl auflage",
    "volume": "vol vols volume no number num nr issue bd tome",
    "page": "p pp page pages pg pgs",
    "notice": "appear appears submitted forthcoming unpublished available retrieved accessed online preparation",
    "link": "http https www doi isbn issn url ftp arxiv",
    "ordinal": """first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth
        fourteenth fifteenth sixteenth seventeenth eighteenth nineteenth twentieth""",
    "number": "one two three four five six seven eight nine ten",
    "conjunction": "and und et y",
    "particle": "van von de der den del della di da du la le al jr sr",
    "function": """a an the of for on to with by from at as into using via under over between through towards toward is
        are its des les un une pour dans sur die das zur im el en""",
    "title": "mr mrs ms miss dr prof attn attention",
    "name": """john james robert michael william david richard joseph thomas charles daniel paul mark peter george
        steven stephen andrew edward brian kevin eric alan frank henry jack jean pierre hans martin mary patricia linda
        barbara elizabeth jennifer maria susan margaret sarah karen nancy anne anna jane smith johnson brown jones""",
}
