// Written by labextension/build.py.
(() => {
const NAME = "mlirlab";
const SYNTAX = {"tokens": {"comment": {"pygments": "Comment.Single", "light": "#6b7482", "dark": "#8b94a1"}, "string": {"pygments": "Literal.String", "light": "#2b7539", "dark": "#93cf9c"}, "number": {"pygments": "Literal.Number", "light": "#a3520a", "dark": "#e8b073"}, "value": {"pygments": "Name.Variable", "light": "#1b5fb0", "dark": "#82b8f5"}, "symbol": {"pygments": "Name.Function", "light": "#a82f68", "dark": "#f096c0"}, "label": {"pygments": "Name.Label", "light": "#a82f68", "dark": "#f096c0"}, "op": {"pygments": "Name.Builtin", "light": "#6438bf", "dark": "#c3a8f7"}, "keyword": {"pygments": "Keyword", "light": "#6438bf", "dark": "#c3a8f7"}, "type": {"pygments": "Keyword.Type", "light": "#0d7377", "dark": "#6fcac6"}, "attribute": {"pygments": "Name.Attribute", "light": "#7d6410", "dark": "#d4c27c"}, "word": {"pygments": "Name"}}, "languages": {"mlir": [["comment", "//.*"], ["op", "\"\\w+\\.[\\w.$]+\"(?=\\()"], ["string", "\"(?:[^\"\\\\\\n]|\\\\.)*\"?"], ["value", "%[\\w$.-]+(?:#\\d+)?"], ["symbol", "@(?:[\\w$.-]+|\"(?:[^\"\\\\\\n]|\\\\.)*\")"], ["label", "\\^[\\w$.-]+"], ["attribute", "#[\\w$.-]+"], ["type", "![\\w$.-]+"], ["type", "(?:(?:\\d+|[?*]|\\[\\d+\\])x)*(?:[su]?i\\d+|(?:b|t)?f\\d+\\w*|index|none|tensor|memref|vector|complex|tuple)\\b(?!\\.)"], ["number", "-?(?:0x[0-9a-fA-F]+\\b|\\d+(?:\\.\\d*)?(?:[eE][-+]?\\d+)?)|(?:true|false|unit)\\b"], ["attribute", "[A-Za-z_][\\w$]*\\.[\\w$.]+(?= = )|(?:dense|dense_resource|sparse|array|affine_map|affine_set|strided|loc)(?=[<(])"], ["op", "[A-Za-z_][\\w$]*\\.[\\w$.]+|(?:module|return|call|call_indirect|yield)\\b"], ["keyword", "(?:to|step|iter_args|ins|outs|else|do|case|default|into|private|public|attributes|floordiv|ceildiv|mod)\\b"], ["word", "[A-Za-z_][\\w$]*"]], "toy": [["comment", "#.*"], ["keyword", "(?:def|var|return|struct)\\b"], ["op", "(?:print|transpose|tanh|exp|sqrt|sum|max)(?=\\s*\\()"], ["symbol", "[A-Za-z_]\\w*(?=\\s*\\()"], ["number", "(?:\\d+\\.?\\d*|\\.\\d+)(?:[eE][-+]?\\d+)?"], ["word", "[A-Za-z_]\\w*"]]}};
// Highlights %%mlir and %%toy cells. build.py supplies NAME and SYNTAX, which holds the stepper's rules and colours.
//
// JupyterLab loads an extension as a module federation container: `init` receives the packages that the page shares,
// and `get` gives the plugin. This one needs nothing but those packages, so it needs no bundler.

const MAGIC = /^\s*%%(mlir|toy)(?=\s|$)/;
const COMMENTS = { mlir: "//", toy: "#" };
const PACKAGES = ["@jupyterlab/codemirror", "@codemirror/language", "@codemirror/state", "@lezer/highlight"];

/** Reads one token at a time, for CodeMirror. */
function parserFor(language, tokenTable) {
  const rules = SYNTAX.languages[language].map(([kind, pattern]) => [kind, new RegExp(`^(?:${pattern})`)]);
  const token = (stream) => {
    if (stream.sol() && stream.match(MAGIC)) {
      stream.skipToEnd();
      return "mlirlab-attribute";
    }
    if (stream.eatSpace()) return null;
    for (const [kind, pattern] of rules) {
      if (stream.match(pattern)) return `mlirlab-${kind}`;
    }
    stream.next();
    return null;
  };
  return { name: language, token, tokenTable, languageData: { commentTokens: { line: COMMENTS[language] } } };
}

function addColours() {
  const coloured = Object.entries(SYNTAX.tokens).filter(([, token]) => token.light);
  const rules = coloured.flatMap(([kind, { light, dark }]) => [
    `.cm-mlirlab-${kind} { color: ${light}; }`,
    `[data-jp-theme-light="false"] .cm-mlirlab-${kind} { color: ${dark}; }`,
  ]);
  document.head.append(Object.assign(document.createElement("style"), { textContent: rules.join("\n") }));
}

function pluginFrom([jupyter, { HighlightStyle, StreamLanguage, syntaxHighlighting }, state, { Tag }]) {
  const { Compartment, EditorState, Prec } = state;
  const tags = Object.keys(SYNTAX.tokens).map((kind) => [`mlirlab-${kind}`, Tag.define()]);
  const style = syntaxHighlighting(HighlightStyle.define(tags.map(([name, tag]) => ({ tag, class: `cm-${name}` }))));
  const modes = { python: [] };
  for (const language of Object.keys(COMMENTS)) {
    // An editor uses the first of its languages.
    modes[language] = [Prec.highest(StreamLanguage.define(parserFor(language, Object.fromEntries(tags)))), style];
  }
  const modeOf = (text) => modes[MAGIC.exec(text)?.[1] ?? "python"];

  const factory = ({ model }) => {
    const mode = new Compartment();
    const follow = EditorState.transactionExtender.of((change) => {
      const wanted = change.docChanged && modeOf(change.newDoc.sliceString(0, 200));
      return wanted && wanted !== mode.get(change.startState) ? { effects: mode.reconfigure(wanted) } : null;
    });
    const extension = [mode.of(modeOf(model.sharedModel.getSource())), follow];
    return jupyter.EditorExtensionRegistry.createImmutableExtension(extension);
  };
  return {
    id: `${NAME}:highlighting`,
    description: "Highlights %%mlir and %%toy cells.",
    autoStart: true,
    requires: [jupyter.IEditorExtensionRegistry],
    activate(app, registry) {
      addColours();
      registry.addExtension({ name: `${NAME}:highlighting`, factory });
    },
  };
}

let shared;

/** The page's own copy of a package. */
async function load(name) {
  const versions = Object.values(shared[name]);
  return (await (versions.find((version) => version.loaded) ?? versions[0]).get())();
}

(globalThis._JUPYTERLAB ??= {})[NAME] = {
  init(scope) {
    shared = scope;
  },
  async get() {
    const plugin = pluginFrom(await Promise.all(PACKAGES.map(load)));
    return () => ({ __esModule: true, default: plugin });
  },
};
})();
