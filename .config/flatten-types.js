// Joins tsc's declarations into one file. The usual tools for this need TypeScript 6 or Node 22.
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { parseAst } from 'rolldown/parseAst';

const DIRECTIVE = /^\/\/\/ <reference .*\n/gm;

/** For each kind of node that can name a declaration, the member that holds the name. */
const NAMING = {
  TSTypeReference: 'typeName',
  TSTypeQuery: 'exprName',
  TSInterfaceHeritage: 'expression',
  TSClassImplements: 'expression',
  ClassDeclaration: 'superClass',
};

/** The identifiers in a statement that may name a declaration, and its `import('…').Name` types. */
function* references(node) {
  if (node.type === 'TSImportType') {
    yield { start: node.start, end: node.qualifier.end, name: node.qualifier.name, from: node.source.value };
  }
  let named = node.computed ? node.key : node[NAMING[node.type]];
  while (named?.type === 'TSQualifiedName') {
    if (named.left.type === 'Identifier') yield { ...named, name: named.right.name, namespace: named.left.name };
    named = named.left;
  }
  if (named?.type === 'Identifier') yield named;
  for (const child of Object.values(node).flat()) if (child?.type) yield* references(child);
}

/** What a file declares, what it imports, and what it exports. `from` is absent for its own names. */
function readModule(path) {
  const text = readFileSync(path, 'utf8');
  const module = { path, text, declared: new Map(), imported: new Map(), exported: new Map(), stars: [] };
  let previousEnd = 0;
  for (const statement of parseAst(text, { lang: 'dts' }).body) {
    const from = statement.source?.value;
    const node = statement.declaration ?? statement;
    const id = node.id ?? node.declarations?.[0].id;
    if (statement.type === 'ExportAllDeclaration') module.stars.push(from);
    for (const { type, local, imported, exported, exportKind } of statement.specifiers ?? []) {
      const isType = exportKind === 'type' || statement.exportKind === 'type';
      if (type === 'ExportSpecifier') module.exported.set(exported.name, { name: local.name, from, isType });
      else module.imported.set(local.name, { name: imported?.name, from });
    }
    if (id) {
      const comment = text.slice(previousEnd, statement.start).replace(DIRECTIVE, '').trimStart();
      module.declared.set(id.name, [...(module.declared.get(id.name) ?? []), { node, id, comment }]);
      if (statement.declaration) module.exported.set(id.name, { name: id.name });
    }
    previousEnd = statement.end;
  }
  return module;
}

/** One self-contained file with the exports of some declaration files, and no declaration that they do not need. */
export function flattenTypes(entryPaths) {
  const modules = new Map();
  const load = (path) => modules.get(path) ?? modules.set(path, readModule(path)).get(path);
  function follow(module, from) {
    if (!from.startsWith('.')) throw new Error(`The public types need the package ${from}, by way of ${module.path}`);
    return load(resolve(module.path, '..', from.replace(/\.ts$/, '.d.ts')));
  }

  const exportsOf = (module) => [
    ...module.stars.flatMap((from) => exportsOf(follow(module, from))),
    ...[...module.exported].map(([name, entry]) => [name, { ...entry, module }]),
  ];

  /** Where a name that a file uses is declared, or nothing for a global or a type parameter. */
  function locate(module, { name, from, namespace }) {
    if (namespace) from = module.imported.get(namespace)?.from;
    if (from) {
      const entry = new Map(exportsOf(follow(module, from))).get(name);
      if (!entry) throw new Error(`${module.path} uses ${name}, which the types of ${from} lack`);
      return locate(entry.module, entry);
    }
    if (namespace) return undefined;
    if (module.declared.has(name)) return { module, name, parts: module.declared.get(name) };
    return module.imported.get(name)?.name && locate(module, module.imported.get(name));
  }

  // A Map's iterator also visits what is added meanwhile, so this is the queue as well.
  const wanted = new Map();
  const taken = new Set();
  function nameFor(declaration) {
    if (!wanted.has(declaration.parts)) {
      let { name } = declaration;
      for (let count = 2; taken.has(name); count++) name = `${declaration.name}${count}`;
      taken.add(name);
      wanted.set(declaration.parts, { ...declaration, name });
    }
    return wanted.get(declaration.parts).name;
  }

  const exported = [...new Map(entryPaths.flatMap((path) => exportsOf(load(resolve(path)))))].map(([name, entry]) => {
    const local = nameFor(locate(entry.module, entry));
    return `    ${entry.isType ? 'type ' : ''}${local === name ? name : `${local} as ${name}`},\n`;
  });

  let output = '';
  for (const { module, name, parts } of wanted.values()) {
    for (const { node, id, comment } of parts) {
      const edits = [{ start: id.start, end: id.start + id.name.length, name }];
      for (const reference of references(node)) {
        const declaration = locate(module, reference);
        if (declaration) edits.push({ ...reference, name: nameFor(declaration) });
      }
      let position = node.start;
      output += comment;
      for (const edit of edits.sort((a, b) => a.start - b.start)) {
        output += module.text.slice(position, edit.start) + edit.name;
        position = edit.end;
      }
      output += `${module.text.slice(position, node.end)}\n`;
    }
  }
  const directives = new Set([...modules.values()].flatMap(({ text }) => text.match(DIRECTIVE) ?? []));
  return `${[...directives].join('')}${output}export {\n${exported.join('')}};\n`;
}
