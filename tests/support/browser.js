// Drives Chromium for browser.py: a JSON request a line in, a JSON answer a line out.
const readline = require("node:readline");
const { chromium } = require("playwright-core");

const FLAGS = [
  "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
  "--disable-component-update", "--disable-sync",
];

async function main(executablePath, patience) {
  const browser = await chromium.launch({ executablePath, args: FLAGS, timeout: patience });
  let page;
  let devtools;
  let problems = [];
  const actions = {
    async open(url, options) {
      await page?.context().close();
      page = await browser.newPage(options);
      page.setDefaultTimeout(patience);
      devtools = undefined;
      problems = [];
      page.on("pageerror", (error) => problems.push(error.stack));
      const isOwn = (other) =>
        url.startsWith("http") && other.startsWith(`${new URL(url).origin}/`);
      page.on("console", (line) => line.type() !== "error" ||
        (line.text().startsWith("Failed to load") && isOwn(line.location().url)) ||
        problems.push(line.text()));
      page.on("dialog", (dialog) => problems.push(`a dialog: ${dialog.message()}`));
      page.on("request", (request) => request.isNavigationRequest() || isOwn(request.url()) ||
        problems.push(`a request for ${request.url()}`));
      await page.goto(url);
    },
    page: (method, ...values) => page[method](...values),
    mouse: (method, ...values) => page.mouse[method](...values),
    keyboard: (method, ...values) => page.keyboard[method](...values),
    locator: (selector, method, ...values) => page.locator(selector)[method](...values),
    async touch(type, touchPoints) {
      devtools ??= await page.context().newCDPSession(page);
      await devtools.send("Input.dispatchTouchEvent", { type, touchPoints });
    },
    async download(selector, path) {
      const [file] = await Promise.all([page.waitForEvent("download"), page.click(selector)]);
      await file.saveAs(path);
    },
  };
  console.log("READY");
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [action, ...values] = JSON.parse(line);
    try {
      const value = await actions[action](...values);
      console.log(JSON.stringify({ value: Buffer.isBuffer(value) ? null : value, problems }));
    } catch (error) {
      console.log(JSON.stringify({ problems: [...problems, error.message] }));
    }
  }
  await browser.close();
}

main(process.argv[2], 1000 * Number(process.argv[3]));
