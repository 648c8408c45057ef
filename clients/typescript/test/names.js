// Prints the package's public names, for internal/test/release, as the compiler sees them.
import { readFileSync } from "node:fs";
import ts from "typescript";

const manifest = JSON.parse(readFileSync("package.json", "utf8"));
const entries = Object.entries(manifest.exports)
  .filter(([, target]) => target.default)
  .map(([entry, target]) => [manifest.name + entry.slice(1), target.default.replace("./dist/", "src/").replace(/js$/, "ts")]);
const { options } = ts.parseJsonConfigFileContent(ts.readConfigFile("tsconfig.json", ts.sys.readFile).config, ts.sys, ".");
const program = ts.createProgram(entries.map(([, file]) => file), options);
const checker = program.getTypeChecker();
const { SymbolFlags: Is, TypeFormatFlags: Format } = ts;

const ours = (node) => node && !node.getSourceFile().fileName.includes("node_modules");
const hidden = (node) => ts.getCombinedModifierFlags(node) & ts.ModifierFlags.Private || (node.name && ts.isPrivateIdentifier(node.name));
const real = (symbol) => (symbol.flags & Is.Alias ? checker.getAliasedSymbol(symbol) : symbol);
// A type of ours that shows in a signature is promised too, even if no entry point exports it.
const named = new Map();
const typeOnly = new Set();
function notice(node) {
  const symbol = node && ts.isTypeReferenceNode(node) && real(checker.getSymbolAtLocation(node.typeName));
  if (symbol && !(symbol.flags & Is.TypeParameter) && ours(symbol.declarations?.[0]) && !named.has(symbol)) named.set(symbol, [`(${symbol.name})`]);
  if (node && !ts.isBlock(node)) ts.forEachChild(node, notice);
}

// What the source says is used where it says anything, since the checker's order of a union's members varies.
const written = (node) => (notice(node), ts.createPrinter({ removeComments: true }).printNode(ts.EmitHint.Unspecified, node, node.getSourceFile()).replace(/\s+/g, " "));
const spell = (node, type) => (node?.type ? written(node.type) : checker.typeToString(type, undefined, Format.NoTruncation));

// An optional parameter has a line of its own, since adding one breaks nothing.
function signature(at, found) {
  const { declaration } = found;
  if (declaration && hidden(declaration)) return;
  const required = [];
  found.parameters.forEach((parameter, place) => {
    const node = parameter.valueDeclaration;
    const type = (node.dotDotDotToken ? "..." : "") + spell(node, checker.getTypeOfSymbol(parameter));
    if (checker.isOptionalParameter(node)) console.log(`${at} parameter ${place}?: ${type}`);
    else required.push(type);
  });
  const generic = declaration?.typeParameters ? `<${declaration.typeParameters.map(written).join(", ")}>` : "";
  console.log(`${at} ${generic}(${required.join(", ")}): ${spell(declaration, found.getReturnType())}`);
}

function value(at, symbol) {
  const node = symbol.valueDeclaration;
  const type = checker.getTypeOfSymbol(symbol);
  if (symbol.flags & (Is.Function | Is.Method)) return checker.getNonNullableType(type).getCallSignatures().forEach((found) => signature(at, found));
  const fixed = ts.getCombinedModifierFlags(node) & ts.ModifierFlags.Readonly ? " readonly" : "";
  console.log(`${at}${symbol.flags & Is.Optional ? "?" : ""}${fixed}: ${spell(node, type)}`);
}

function members(at, type) {
  const open = type.getProperties().filter((member) => ours(member.valueDeclaration) && !hidden(member.valueDeclaration));
  for (const member of open) value(`${at}.${member.name.replace(/^__(@\w+)@\d+$/, "$1")}`, member);
}

function describe(at, symbol) {
  const [node] = symbol.declarations;
  if (symbol.flags & Is.TypeAlias) return console.log(`${at} type = ${written(node.type)}`);
  if (!(symbol.flags & (Is.Class | Is.Interface))) return value(at, symbol);
  console.log(`${at} ${symbol.flags & Is.Class ? "class" : "interface"}`);
  for (const clause of node.heritageClauses ?? []) console.log(`${at} ${written(clause).trim()}`);
  members(at, checker.getDeclaredTypeOfSymbol(symbol));
  // A class that is exported as a type alone cannot be constructed.
  if (symbol.flags & Is.Class && !typeOnly.has(at)) {
    for (const found of checker.getTypeOfSymbol(symbol).getConstructSignatures()) signature(`${at} new`, found);
    members(`${at} static`, checker.getTypeOfSymbol(symbol));
  }
}

for (const command of Object.keys(manifest.bin)) console.log(`bin ${command}`);
for (const [entry, file] of entries) {
  for (const symbol of checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)))) {
    if (ts.isTypeOnlyExportDeclaration(symbol.declarations[0])) typeOnly.add(`${entry}.${symbol.name}`);
    named.set(real(symbol), [...(named.get(real(symbol)) ?? []), `${entry}.${symbol.name}`]);
  }
}
for (const [symbol, names] of named) for (const at of names) describe(at, symbol);
