// CommonJS, because `require` is the one way to load a package that is lazy, synchronous and seen by bundlers.
exports.loadAjv = () => require('ajv/dist/2020.js');
