// node servers/main.js ENGINE SETUP
// Each engine's file exports one function for each transport that it has. Those that listen return their address.

const [engine, json] = process.argv.slice(2);
const setup = JSON.parse(json);
const transports = await import(`./${engine}.js`);
const address = await transports[setup.transport](setup);
if (address && process.send) process.send({ value: address });
else if (address) console.log(address);
