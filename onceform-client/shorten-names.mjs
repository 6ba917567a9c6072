// usage: node shorten-names.mjs LONG.wasm SHORT.wasm < glue.js
// Prints wasm-bindgen's JavaScript with the names that wasm-opt gave the module's imports and
// exports. The long ones hold hashes, which don't compress.
import { readFileSync } from "node:fs";

const [long, short] = process.argv.slice(2).map((it) => new WebAssembly.Module(readFileSync(it)));
const { imports, exports } = WebAssembly.Module;
const renamed = (list) => new Map(list(long).map(({ name }, at) => [name, list(short)[at].name]));
const [imported, exported] = [renamed(imports), renamed(exports)];

const glue = readFileSync(0, "utf8")
  .replace(`"${imports(long)[0].module}":`, `"${imports(short)[0].module}":`)
  .replace(/\b__wb\w+(?=: function)/g, (name) => imported.get(name) ?? name)
  .replace(/\bwasm\.(\w+)/g, (member, name) =>
    exported.has(name) ? `wasm.${exported.get(name)}` : member,
  );
process.stdout.write(glue);
