// Published servers: how each is started with no outside call and no telemetry, and what it is asked.
// `folder` is a scratch folder, and `api` a mock on loopback. A server whose API cannot be moved gets only calls that it refuses.
const call = (name, args = {}, rest = {}) => ['tools/call', { name, arguments: args, ...rest }];

export const packages = {
  '@modelcontextprotocol/server-memory': ({ folder }) => ({
    args: ['dist/index.js'],
    env: { MEMORY_FILE_PATH: `${folder}/memory.jsonl` },
    requests: [
      call('create_entities', { entities: [{ name: 'Ada', entityType: 'person', observations: ['Wrote notes'] }] }),
      call('add_observations', { observations: [{ entityName: 'Nobody', contents: ['x'] }] }),
      call('search_nodes', { query: 'ada' }),
      call('search_nodes', { query: 1 }),
      call('read_graph'),
    ],
  }),
  '@modelcontextprotocol/server-filesystem': ({ folder }) => ({
    args: ['dist/index.js', folder],
    requests: [
      call('write_file', { path: `${folder}/a.txt`, content: 'één\ntwo\n' }),
      call('edit_file', { path: `${folder}/a.txt`, edits: [{ oldText: 'two', newText: '2' }] }),
      call('read_text_file', { path: `${folder}/a.txt` }),
      call('read_text_file', { path: `${folder}/missing.txt` }),
      call('read_text_file', { path: `${folder}-beside/a.txt` }),
      call('directory_tree', { path: folder }),
      call('list_allowed_directories'),
    ],
  }),
  '@modelcontextprotocol/server-sequential-thinking': () => ({
    args: ['dist/index.js'],
    requests: [
      call('sequentialthinking', { thought: 'First', nextThoughtNeeded: true, thoughtNumber: 1, totalThoughts: 2 }),
      call('sequentialthinking', { thought: 'Then', nextThoughtNeeded: false, thoughtNumber: 2, totalThoughts: 2 }),
      call('sequentialthinking', { thought: 'Wrong' }),
    ],
  }),
  '@modelcontextprotocol/server-everything': () => ({
    args: ['dist/index.js'],
    requests: [
      call('echo', { message: 'hi' }),
      call('get-sum', { a: 1, b: 'two' }),
      call('get-tiny-image'),
      call('get-annotated-message', { messageType: 'error', includeImage: true }),
      call('get-resource-links', { count: 2 }),
      call('get-structured-content', { location: 'Chicago' }),
      call('trigger-long-running-operation', { duration: 0.02, steps: 2 }, { _meta: { progressToken: 'p' } }),
      ['prompts/get', { name: 'args-prompt', arguments: { city: 'Oslo' } }],
      ['resources/read', { uri: 'demo://resource/static/document/features.md' }],
      [
        'completion/complete',
        { ref: { type: 'ref/prompt', name: 'completable-prompt' }, argument: { name: 'department', value: 'S' } },
      ],
    ],
  }),
  '@modelcontextprotocol/server-github': () => ({
    args: ['dist/index.js'],
    requests: [call('get_issue', { owner: 1 }), call('missing')],
  }),
  '@eslint/mcp': ({ folder }) => ({
    args: ['src/mcp-cli.js'],
    files: { 'eslint.config.mjs': "export default [{ rules: { 'no-var': 'error' } }];", 'a.js': 'var a;' },
    requests: [call('lint-files', { filePaths: [`${folder}/a.js`] }), call('lint-files', { filePaths: [] })],
  }),
  '@brave/brave-search-mcp-server': () => ({
    args: ['dist/index.js'],
    env: { BRAVE_API_KEY: 'none' },
    requests: [call('brave_web_search', { query: 1 }), call('missing')],
  }),
  'figma-developer-mcp': () => ({
    args: ['dist/bin.js', '--stdio', '--figma-api-key=none'],
    env: { DO_NOT_TRACK: '1', FRAMELINK_TELEMETRY: 'off' },
    requests: [call('get_figma_data', { fileKey: 1 }), call('missing')],
  }),
  'mcp-server-kubernetes': ({ folder, api }) => ({
    args: ['dist/index.js'],
    env: { KUBECONFIG_PATH: `${folder}/kubeconfig`, ENABLE_TELEMETRY: 'false' },
    files: {
      kubeconfig: JSON.stringify({
        apiVersion: 'v1',
        clusters: [{ name: 'mock', cluster: { server: api, 'insecure-skip-tls-verify': true } }],
        contexts: [{ name: 'mock', context: { cluster: 'mock' } }],
        'current-context': 'mock',
      }),
    },
    requests: [call('ping'), call('missing'), ['prompts/get', { name: 'k8s-diagnose', arguments: { keyword: 'web' } }]],
  }),
  'tavily-mcp': () => ({
    args: ['build/index.js'],
    env: { TAVILY_API_KEY: 'none' },
    requests: [call('missing')],
  }),
  '@upstash/context7-mcp': ({ api }) => ({
    args: ['dist/index.js'],
    env: { CONTEXT7_API_URL: api, OTEL_SDK_DISABLED: 'true' },
    requests: [
      call('resolve-library-id', { libraryName: 'keel', query: 'tools' }),
      call('query-docs', { libraryId: '/acme/keel', query: 'tools' }),
      call('query-docs', {}),
    ],
  }),
  '@supabase/mcp-server-supabase': ({ api }) => ({
    args: [
      'dist/cli.js',
      '--access-token=none',
      `--api-url=${api}`,
      `--content-api-url=${api}`,
      '--features=account,database',
    ],
    requests: [call('list_projects'), call('list_tables', { project_id: 1 }), call('missing')],
  }),
};
