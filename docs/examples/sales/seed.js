// node seed.js DATABASE…: writes each with the same made-up figures.
import sqlite from 'node-sqlite3-wasm';

for (const file of process.argv.slice(2)) {
  const database = new sqlite.Database(file);
  database.exec(`
  DROP TABLE IF EXISTS orders;
  CREATE TABLE orders (day TEXT NOT NULL, region TEXT NOT NULL, customer TEXT NOT NULL, cents INTEGER NOT NULL);
  INSERT INTO orders VALUES
    ('2026-01-12', 'north', 'Customer A', 120000),
    ('2026-02-03', 'south', 'Customer B', 45000),
    ('2026-02-17', 'north', 'Customer C', 30500),
    ('2026-03-31', 'south', 'Customer A', 99900),
    ('2026-04-01', 'north', 'Customer B', 70000);
`);
  database.close();
}
