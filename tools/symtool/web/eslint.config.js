// For all of the project's JavaScript. Patterns start from the project's root.
const js = require("@eslint/js");
const globals = require("globals");

const PAGE = "tools/symtool/web/src/**";
const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

module.exports = [
  js.configs.recommended,
  {
    rules: {
      "eqeqeq": "error",
      "max-len": ["error", 100],
      "no-var": "error",
      "prefer-const": "error",
      "semi": "error",
    },
  },
  { ignores: [PAGE], languageOptions: { sourceType: "commonjs", globals: globals.node } },
  {
    files: [PAGE],
    languageOptions: { sourceType: "module", globals: globals.browser },
    rules: {
      "no-eval": "error",
      "no-restricted-properties": [
        "error",
        ...MARKUP.map((property) => ({ property, message: "Names are text: use element()." })),
      ],
      "no-shadow": "error",
    },
  },
];
