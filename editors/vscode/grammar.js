// The TextMate grammar. Run this file to write dist/pipe.tmLanguage.json.
//
// A keyword is an ordinary name wherever a name is expected. On one line that can be told from its neighbours:
// it follows an operator or a keyword that takes a name or an expression, or it comes before one of `:=.,)`.

const fs = require("node:fs");
const path = require("node:path");

const raw = String.raw;
/** @param {string} words */
const anyOf = (words) => raw`\b(?:${words.trim().split(/\s+/).join("|")})\b`;

const LEADING_KEYWORDS = anyOf(`
  import as type state task switch map filter foreach while pipeline use case when stage call with set return send
  choices key data concurrency condition limit change run overlap given mock returns expect in let for if needs sleep
  timeout backoff failed completed waiting interrupted missed`);
const OTHER_KEYWORDS = anyOf(`
  from persistent shell python template html ask fail secret wait signal retry on slots idempotent cache always or
  parallel schedule message test fails else shared temp isolated env pip conda container jitter webhook file zone
  catchup settle`);
const TYPES = raw`${anyOf("Int Float Bool Text Json File Dir Time Duration List Map Error")}|${anyOf("chan queue stream")}(?=<)`;
const NOT_A_NAME = raw`(?!\s*[:=,)]|\.)`;
const WORD = raw`[\p{L}_][\w\p{M}]*`;
const SHORT_STRINGS = [
  [`[rR]"`, `[^"]*`, `"`],
  [`[rR]'`, `[^']*`, `'`],
  [`"`, raw`(?:[^"\\]|\\.)*+`, `"`],
  [`'`, raw`(?:[^'\\]|\\.)*+`, `'`],
];
const BLOCKS = [
  [`[rR]?"""`, `"""(?!")`],
  [`[rR]'''`, `'''`],
  [`'''`, raw`(?<!\\)'''`],
];

const KEYWORD = { name: "keyword.control.pipe" };
const QUOTE = { name: "string.quoted.pipe punctuation.definition.string.pipe" };
const ESCAPE = { name: "constant.character.escape.pipe", match: raw`\\.` };
const NUMBER = {
  name: "constant.numeric.pipe",
  match: raw`(?:\b0[xX]\h+|(?:\b\d+(?:\.\d+)?|\.\d+)(?:[eE][+-]?\d+|ms|[smhd]|[kMGT]B|[KMGT]iB)?)\b`,
};

/**
 * A word that is no keyword, after `before`. The first group of `before` is painted as one.
 * @param {string} before
 */
function name(before) {
  return {
    match: raw`${before}(?![rR]["'])(?:(${anyOf("true false null")})|(${TYPES})|(${WORD})(?=\()|(${WORD}))`,
    captures: {
      1: KEYWORD,
      2: { name: "constant.language.pipe" },
      3: { name: "support.type.pipe" },
      4: { name: "entity.name.function.pipe" },
      5: { name: "variable.other.pipe" },
    },
  };
}

/**
 * The strings and blocks after `keywords`, painted by another grammar.
 *
 * That grammar cannot run past the closing quotes, whatever it has left open: whole lines are held by `while`, which
 * is tested before any inner rule, and the part of a line is held by a capture.
 * @param {string} keywords
 * @param {string} language
 * @param {string} include
 */
function embedded(keywords, language, include) {
  const code = { name: `meta.embedded.${language}`, patterns: [{ include }] };
  const before = raw`\b(${keywords})\s*`;
  const blocks = BLOCKS.map(([open, close]) => ({
    begin: `${before}(${open})`,
    beginCaptures: { 1: KEYWORD, 2: QUOTE },
    end: close,
    endCaptures: { 0: QUOTE },
    patterns: [
      { begin: raw`(?:^|\G)(?!.*${close})`, while: `^(?!.*${close})`, ...code },
      { match: `.+?(?=${close})`, captures: { 0: code } },
    ],
  }));
  const strings = SHORT_STRINGS.map(([open, body, close]) => ({
    match: `${before}(${open})(${body})(${close})`,
    captures: { 1: KEYWORD, 2: QUOTE, 3: code, 4: QUOTE },
  }));
  return [...blocks, ...strings];
}

// Bash's grammar looks for a command after a line's start or a separator, and so misses one right after our quotes.
const shell = [
  {
    match: raw`(?<=shell ["']|shell r["']|shell """|shell ''')(?:(${anyOf("if for while until case")})|([\w./-]++)(?!=))`,
    captures: { 1: { name: "keyword.control.shell" }, 2: { name: "entity.name.command.shell" } },
  },
  { include: "source.shell" },
];

// VS Code comes with grammars for Python and bash, but none for Jinja.
const jinja = [
  { name: "comment.block.jinja", begin: raw`\{#`, end: raw`#\}` },
  ...[
    [raw`\{\{[-+]?`, raw`-?\}\}`],
    [raw`\{%[-+]?\s*\w*`, raw`[-+]?%\}`],
  ].map(([begin, end]) => ({
    begin,
    end,
    captures: { 0: { name: "keyword.control.jinja" } },
    patterns: [
      { name: "string.quoted.jinja", match: `"[^"]*"|'[^']*'` },
      { name: "keyword.control.jinja", match: raw`(?<!\.)${anyOf("if else in is not and or")}` },
      { name: "constant.language.jinja", match: anyOf("true false none True False None") },
      { name: "variable.other.jinja", match: WORD },
      NUMBER,
    ],
  })),
  { name: "string.unquoted.jinja", match: raw`[^{]+|\{` },
];

const grammar = {
  name: "Pipe",
  scopeName: "source.pipe",
  patterns: [
    { name: "comment.line.documentation.pipe", match: "///(?!/).*" },
    { name: "comment.line.double-slash.pipe", match: "//.*" },
    name(raw`()(?<=[-+*/%!<>=&|?:,.@(\[])[ \t]*`),
    ...embedded("python", "python", "source.python"),
    ...embedded("shell", "shell", "#shell"),
    ...embedded(raw`template(?:\s+html)?|ask|fail`, "jinja", "#jinja"),
    ...BLOCKS.map(([begin, end]) => ({ name: "string.quoted.triple.pipe", begin, end })),
    { name: "string.quoted.raw.pipe", match: `[rR](?:"[^"]*"?|'[^']*'?)` },
    { name: "string.quoted.pipe", begin: `(["'])`, end: raw`\1|$`, patterns: [ESCAPE] },
    name(raw`(\bsend\s+each|${LEADING_KEYWORDS})[ \t]+(?!each\s*[\[("'])`),
    { ...KEYWORD, match: raw`(?:\bsend\s+each(?=\s*[\[("'])|${LEADING_KEYWORDS}|${OTHER_KEYWORDS})${NOT_A_NAME}` },
    name("()"),
    NUMBER,
    { name: "keyword.operator.pipe", match: raw`->|&&|\|\||[=!<>]=?|[-+*/%?@|]` },
  ],
  repository: { shell: { patterns: shell }, jinja: { patterns: jinja } },
};

module.exports = grammar;

if (require.main === module) {
  fs.mkdirSync(path.join(__dirname, "dist"), { recursive: true });
  fs.writeFileSync(path.join(__dirname, "dist", "pipe.tmLanguage.json"), JSON.stringify(grammar, null, 2) + "\n");
}
