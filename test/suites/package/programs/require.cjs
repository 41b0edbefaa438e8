// Prints those of the given entries for which `require` and `import` give the very same exports.
Promise.all(
  process.argv.slice(2).map(async (entry) => {
    const required = require(entry);
    const imported = Object.entries(await import(entry));
    return imported.length > 0 && imported.every(([name, value]) => required[name] === value) && entry;
  }),
).then((entries) => console.log(JSON.stringify(entries)));
