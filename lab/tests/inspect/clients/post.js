// Posts its second argument to its first, over HTTP/2 and in gzip.
const session = require("http2").connect(process.argv[2]);
const request = session.request({ ":method": "POST", "content-encoding": "gzip" });
request.on("end", () => session.close()).pipe(process.stdout);
request.end(require("zlib").gzipSync(process.argv[3].repeat(9)));
