const js = require("@eslint/js");
const stylistic = require("@stylistic/eslint-plugin");
const globals = require("globals");

module.exports = [
  { ignores: ["**/.*/", "**/dist/", "**/out/"] },
  js.configs.recommended,
  stylistic.configs.customize({ quotes: "double", semi: true, braceStyle: "1tbs", arrowParens: true, jsx: false }),
  {
    rules: {
      "@stylistic/max-len": ["error", { code: 120, ignoreTemplateLiterals: true, ignoreRegExpLiterals: true }],
      "@stylistic/multiline-ternary": "off",
      "@stylistic/quotes": ["error", "double", { avoidEscape: true, allowTemplateLiterals: "always" }],
      "eqeqeq": "error",
      "max-lines": ["error", 300],
      "no-eval": "error",
      "no-unused-vars": ["error", { ignoreRestSiblings: true }],
      "no-var": "error",
      "prefer-const": "error",
      // Users' text stays text: nothing is parsed as HTML.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"].map((property) => ({ property })),
      ],
    },
  },
  { files: ["pipec/**"], languageOptions: { globals: globals.browser } },
  { files: ["editors/**", "*.js"], languageOptions: { sourceType: "commonjs", globals: globals.node } },
];
