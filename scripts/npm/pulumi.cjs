// The SDK's way to `@pulumi/pulumi`. It must be the program's copy: an inline program fails if there are two.
// `npm install /path/to/drover` only links the clone, from which Node would find the clone's own copy.
const { dirname, sep } = require("node:path");

const isLinked = !__dirname.split(sep).includes("node_modules");
const program = process.argv[1] ? dirname(process.argv[1]) : process.cwd();

module.exports = require(require.resolve("@pulumi/pulumi", { paths: isLinked ? [program, __dirname] : [__dirname] }));
