// An Express server that prints its port. With a port for its argument, it is the load instead.
const http = require("http");

function load(port) {
  const agent = new http.Agent({ keepAlive: true });
  const body = JSON.stringify({ items: Array.from({ length: 20 }, (_, id) => ({ id, count: 2 })) });
  function ask(n) {
    const options = n % 3 ? { path: `/items/${n % 100}?currency=eur` } :
      { path: "/orders", method: "POST", headers: { "content-type": "application/json" } };
    http.request({ host: "127.0.0.1", port, agent, ...options }, (answer) => {
      answer.resume().on("end", () => ask(n + 1));
    }).on("error", () => process.exit()).end(n % 3 ? undefined : body);
  }
  for (let n = 0; n < 32; n++) ask(n);
  console.log("READY");
}

function serve() {
  const express = require("express");
  const app = express();
  const price = (id) => ({ id, name: `Item ${id}`, cents: (id * 7919) % 10000 });
  app.use(express.json());
  app.get("/items/:id", function showItem(request, response) {
    response.json({ ...price(Number(request.params.id)), currency: request.query.currency });
  });
  app.post("/orders", function takeOrder(request, response) {
    response.status(201).json(request.body.items.map(({ id }) => price(id)));
  });
  const server = app.listen(0, "127.0.0.1", () => console.log(`READY ${server.address().port}`));
  process.stdin.on("data", () => process.exit()); // which writes the profile of --cpu-prof
}

if (process.argv[2]) load(Number(process.argv[2]));
else serve();
