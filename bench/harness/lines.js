/** Returns a function that takes chunks of text and calls `onLine` for each whole line, in linear time. */
export function splitLines(onLine) {
  let partial = '';
  return (chunk) => {
    let start = 0;
    for (let end = chunk.indexOf('\n'); end !== -1; end = chunk.indexOf('\n', start)) {
      const line = partial + chunk.slice(start, end);
      partial = '';
      start = end + 1;
      onLine(line);
    }
    partial += chunk.slice(start);
  };
}
