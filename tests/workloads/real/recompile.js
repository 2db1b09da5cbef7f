// Type-checks a file for ever: node recompile.js TYPESCRIPT_FOLDER FILE
const typescript = require(process.argv[2]);

for (let turn = 0; ; turn++) {
    typescript.getPreEmitDiagnostics(typescript.createProgram([process.argv[3]], {
        noEmit: true, types: [], lib: ["lib.es2020.d.ts", "lib.dom.d.ts"]}));
    if (turn === 1)
        require("fs").writeSync(1, "READY\n");
}
