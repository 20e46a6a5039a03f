-- 1. load Customer

-- 2. load Sale

-- 3. find doubtful cells in Sale by by_phone, by_zip, customer

-- 4. solve repaired Sale

