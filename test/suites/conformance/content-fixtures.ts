// The tools, resources and prompts whose content the suite looks at.
import { type ContentBlock, type Server, ToolError } from 'mcp-keel';

const RED_PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC';
const SILENCE = 'UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAIA+AAACABAAZGF0YQIAAAAAAA==';

const image = { type: 'image', data: RED_PIXEL, mimeType: 'image/png' } as const;
const text = (value: string) => ({ type: 'text', text: value }) as const;
const embedded = (uri: string, mimeType: string, value: string) =>
  ({ type: 'resource', resource: { uri, mimeType, text: value } }) as const;
const fromUser = (...blocks: ContentBlock[]) => ({
  messages: blocks.map((content) => ({ role: 'user' as const, content })),
});

export function addContentFixtures(server: Server): void {
  addTools(server);
  addResources(server);
  addPrompts(server);
}

function addTools(server: Server): void {
  server.tool(
    { name: 'test_simple_text', description: 'Gives text' },
    () => 'This is a simple text response for testing.',
  );
  server.tool({ name: 'test_image_content', description: 'Gives an image' }, () => ({ content: [image] }));
  server.tool({ name: 'test_audio_content', description: 'Gives a sound' }, () => ({
    content: [{ type: 'audio', data: SILENCE, mimeType: 'audio/wav' }],
  }));
  server.tool({ name: 'test_embedded_resource', description: 'Gives a resource' }, () => ({
    content: [embedded('test://embedded-resource', 'text/plain', 'This is an embedded resource content.')],
  }));
  server.tool({ name: 'test_multiple_content_types', description: 'Gives three kinds of content' }, () => ({
    content: [
      text('Multiple content types test:'),
      image,
      embedded('test://mixed-content-resource', 'application/json', JSON.stringify({ test: 'data', value: 123 })),
    ],
  }));
  server.tool({ name: 'test_error_handling', description: 'Always fails' }, () => {
    throw new ToolError('This tool intentionally returns an error for testing');
  });
}

function addResources(server: Server): void {
  server.resource(
    { uri: 'test://static-text', name: 'static-text', description: 'A text', mimeType: 'text/plain' },
    () => 'This is the content of the static text resource.',
  );
  server.resource(
    { uri: 'test://static-binary', name: 'static-binary', description: 'An image', mimeType: 'image/png' },
    () => Buffer.from(RED_PIXEL, 'base64'),
  );
  server.resource(
    { uri: 'test://watched-resource', name: 'watched', description: 'A text to watch', mimeType: 'text/plain' },
    () => 'Watched',
  );
  server.resourceTemplate(
    { uriTemplate: 'test://template/{id}/data', name: 'data', description: 'Data by id', mimeType: 'application/json' },
    ({ id }) => JSON.stringify({ id, templateTest: true, data: `Data for ID: ${id}` }),
  );
}

function addPrompts(server: Server): void {
  server.prompt(
    { name: 'test_simple_prompt', description: 'Takes no arguments' },
    () => 'This is a simple prompt for testing.',
  );
  server.prompt(
    {
      name: 'test_prompt_with_arguments',
      description: 'Repeats its arguments',
      arguments: [
        { name: 'arg1', required: true },
        { name: 'arg2', required: true },
      ],
    },
    ({ arg1, arg2 }) => `Prompt with arguments: arg1='${arg1}', arg2='${arg2}'`,
    { complete: { arg1: ['paris', 'park', 'party', 'test'] } },
  );
  server.prompt(
    {
      name: 'test_prompt_with_embedded_resource',
      description: 'Embeds a resource',
      arguments: [{ name: 'resourceUri', required: true }],
    },
    ({ resourceUri }) =>
      fromUser(
        embedded(resourceUri, 'text/plain', 'Embedded resource content for testing.'),
        text('Please process the embedded resource above.'),
      ),
  );
  server.prompt({ name: 'test_prompt_with_image', description: 'Holds an image' }, () =>
    fromUser(image, text('Please analyze the image above.')),
  );
}
