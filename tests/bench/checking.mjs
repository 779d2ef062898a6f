// Type-checks some of TypeScript's own declarations for each line of input, and prints the seconds.
import { createInterface } from "node:readline";
import ts from "typescript";

function check() {
  const start = performance.now();
  const library = ts.getDefaultLibFilePath({}).replace(/[^/]*$/, "lib.es2022.d.ts");
  const program = ts.createProgram([library], { lib: ["lib.es2022.d.ts"], types: [] });
  ts.getPreEmitDiagnostics(program);
  return (performance.now() - start) / 1000;
}

for (let i = 0; i < 15; i++) check();
console.log("ready");
createInterface(process.stdin).on("line", () => console.log(check()));
