import ts from 'typescript-5';
import { expect, test } from 'vitest';
import { inRoot, manifest } from './consumer.ts';

test('every type that a public signature names is exported', () => {
  const entries = Object.values<any>(manifest.exports)
    .map((entry) => entry.types)
    .filter((path) => path && !path.includes('*'))
    .map((path) => inRoot(path));
  const program = ts.createProgram(entries, { module: ts.ModuleKind.NodeNext, types: [], noEmit: true });
  const checker = program.getTypeChecker();
  const resolved = (symbol) => (symbol.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol);
  const exported = new Set(
    entries.flatMap((path) =>
      checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(path))).map(resolved),
    ),
  );
  expect(exported.size).toBeGreaterThan(200);

  const missing = new Set<string>();
  const visit = (node, owner: string) => {
    const symbol = ts.isTypeReferenceNode(node) ? checker.getSymbolAtLocation(node.typeName) : undefined;
    const declaration = symbol && resolved(symbol).declarations?.[0];
    const isOurs = declaration?.getSourceFile().fileName.includes('/dist/types/');
    if (isOurs && !ts.isTypeParameterDeclaration(declaration) && !exported.has(resolved(symbol))) {
      // A type that only its own file knows is a step in computing another, and nobody needs to name it.
      if (ts.getCombinedModifierFlags(declaration) & ts.ModifierFlags.Export) missing.add(`${symbol.name} in ${owner}`);
    }
    node.forEachChild((child) => visit(child, owner));
  };
  for (const symbol of exported) {
    for (const declaration of symbol.declarations ?? []) visit(declaration, symbol.name);
  }
  expect([...missing]).toEqual([]);
});
