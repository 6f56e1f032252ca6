// The line to the engine. It answers each question in turn.
export function connect(onLost) {
  const socket = new WebSocket(`ws://${location.host}/talk`);
  const waiting = [];
  socket.onmessage = ({ data }) => waiting.shift()(JSON.parse(data));
  socket.onclose = ({ code }) => onLost(code === 1013 ? "crowded" : "lost");

  const ask = (name, details = {}) =>
    new Promise((resolve) => {
      if (socket.readyState !== WebSocket.OPEN) return;
      waiting.push(resolve);
      socket.send(JSON.stringify({ ask: name, ...details }));
    });
  return new Promise((resolve) => waiting.push((limits) => resolve({ ask, limits })));
}

export const unpack = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));

export const pack = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split("base64,")[1] ?? "");
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
