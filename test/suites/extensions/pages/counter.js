// A page on the official App. Its button calls the tool that the field names.
import { App } from '@modelcontextprotocol/ext-apps';

const [output, field, button] = ['output', 'input', 'button'].map((tag) => document.querySelector(tag));
const app = new App({ name: 'counter', version: '1.0.0' });

function show(result) {
  output.textContent = result.isError ? `Refused: ${result.content[0].text}` : result.structuredContent.count;
}

app.ontoolresult = show;
button.onclick = () =>
  app.callServerTool({ name: field.value, arguments: {} }).then(show, (error) => {
    output.textContent = `Refused: ${error.message}`;
  });
await app.connect();
