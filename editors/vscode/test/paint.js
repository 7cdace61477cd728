// Reads a JSON list of sources, and prints each one's [text, scopes] pairs as VS Code's own engine finds them.

const fs = require("node:fs");
const oniguruma = require("vscode-oniguruma");
const textmate = require("vscode-textmate");

const installed = (name) => fs.readFileSync(require.resolve(name));
const GRAMMARS = {
  "source.pipe": JSON.stringify(require("../grammar")),
  "source.python": installed("tm-grammars/grammars/python.json"),
  "source.shell": installed("tm-grammars/grammars/shellscript.json"),
};

function paint(grammar, source) {
  let stack = textmate.INITIAL;
  return source.split("\n").flatMap((line) => {
    const { tokens, ruleStack } = grammar.tokenizeLine(line, stack);
    stack = ruleStack;
    const pairs = tokens.map((token) => [line.slice(token.startIndex, token.endIndex), token.scopes.join(" ")]);
    return [...pairs, ["\n", ""]];
  });
}

const registry = new textmate.Registry({
  onigLib: oniguruma.loadWASM(installed("vscode-oniguruma/release/onig.wasm")).then(() => oniguruma),
  loadGrammar: async (scope) => (scope in GRAMMARS ? JSON.parse(GRAMMARS[scope]) : null),
});
registry.loadGrammar("source.pipe").then((grammar) => {
  const sources = JSON.parse(fs.readFileSync(0, "utf8"));
  console.log(JSON.stringify(sources.map((source) => paint(grammar, source))));
});
