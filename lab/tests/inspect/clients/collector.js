// A tracker's server. It answers each request with its HTTP version and the SHA-256 of its body.
const crypto = require("crypto"), fs = require("fs"), http = require("http"), http2 = require("http2");
const https = require("https"), net = require("net");
const [lab, own] = process.argv.slice(2);
const identity = (path) => ({ key: fs.readFileSync(`${path}.key`), cert: fs.readFileSync(`${path}.pem`) });
const trusted = identity(`${lab}/server`);

function answer(request, response) {
  const hash = crypto.createHash("sha256");
  request.on("data", (bytes) => hash.update(bytes));
  request.on("end", () => {
    response.setHeader("Access-Control-Allow-Origin", "*");
    response.end(`${request.httpVersion} ${hash.digest("hex")}\n`);
  });
}

// Accepts a WebSocket, compressed if that is offered, and closes it at the first message.
function upgrade(request, socket) {
  const key = request.headers["sec-websocket-key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11";
  const deflate = request.headers["sec-websocket-extensions"] ? "Sec-WebSocket-Extensions: permessage-deflate\r\n" : "";
  socket.write(
    "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" +
      `Sec-WebSocket-Accept: ${crypto.createHash("sha1").update(key).digest("base64")}\r\n${deflate}\r\n`,
  );
  socket.once("data", () => socket.end(Buffer.from([0x88, 0]))).on("error", () => {});
}

// Speaks first, and answers only once its client has finished.
function greet(socket) {
  let count = 0;
  socket.write("hello\n");
  socket.on("data", (bytes) => (count += bytes.length)).on("end", () => socket.end(`${count}\n`));
}

const servers = {
  7080: http.createServer(answer),
  7443: http2.createSecureServer({ ...trusted, allowHTTP1: true }, answer),
  7444: https.createServer({ ...trusted, maxVersion: "TLSv1.2" }, answer).on("upgrade", upgrade),
  7445: https.createServer({ ...trusted, requestCert: true, rejectUnauthorized: false }, answer),
  7446: https.createServer(identity(`${own}/stranger`), answer),
  7447: https.createServer(identity(`${own}/expired`), answer),
  7025: net.createServer({ allowHalfOpen: true }, greet),
};
Promise.all(Object.entries(servers).map(([port, server]) => new Promise((done) => server.listen(+port, done))))
  .then(() => console.log("ready"));
