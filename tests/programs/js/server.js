// Greets over HTTP. It writes its port to the file that it is given.
const users = { ann: { name: "Ann" } };

const server = require("node:http").createServer((request, response) => {
  const name = request.url.slice(1);
  try {
    const text = "hello " + users[name].name; // mark: greet
    response.end(text);
  } catch (error) {
    console.error(error.stack);
    response.end();
  }
});
server.listen(0, "127.0.0.1", () => require("node:fs").writeFileSync(process.argv[2], `${server.address().port}\n`));
