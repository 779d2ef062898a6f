// Drives one Chromium tab for browser.py: a line of JSON in, [action, ...arguments], and one out.

import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { launchBrowser } from "../browser.mjs";

const browser = await launchBrowser();
const SIZE = { width: 1400, height: 900 };
// Half an hour off, so that no test passes by taking UTC for the reader's zone.
const page = await browser.newPage({ viewport: SIZE, timezoneId: "Asia/Kolkata" });
page.setDefaultTimeout(60_000);

let opened = "";
let answer = "";
const problems = [];
page.on("console", (message) => problems.push(`console: ${message.text()}`));
page.on("pageerror", (error) => problems.push(`exception: ${error.stack}`));
page.on("request", (request) => {
  if (request.url() !== opened) problems.push(`request: ${request.url()}`);
});
page.on("dialog", (dialog) => {
  if (dialog.type() !== "prompt") problems.push(`dialog: ${dialog.message()}`);
  return dialog.accept(answer);
});

async function loaded() {
  if (opened.endsWith(".html")) await page.waitForSelector("#loading", { state: "detached" });
}

const actions = {
  async open(path, fragment = "") {
    opened = pathToFileURL(path).href;
    await page.setViewportSize(SIZE);
    // Otherwise a change of fragment alone wouldn't load the page.
    if (fragment) await page.goto("about:blank");
    await page.goto(opened + fragment);
    await loaded();
  },
  async reload() {
    await page.reload();
    await loaded();
  },
  blur: () => page.evaluate(() => document.activeElement.blur()),
  back: async () => void (await page.goBack()),
  forward: async () => void (await page.goForward()),
  resize: (width) => page.setViewportSize({ ...SIZE, width }),
  type: (text) => page.keyboard.type(text, { delay: 40 }),
  answer: (text) => void (answer = text),
  click: (selector) => page.locator(selector).first().click(),
  fill: (selector, text) => page.fill(selector, text),
  press: (key) => page.keyboard.press(key),
  move: (x, y) => page.mouse.move(x, y),
  down: () => page.mouse.down(),
  up: () => page.mouse.up(),
  evaluate: (source) => page.evaluate(source),
  /** Seconds that all of the browser's processes have used. */
  async cpu() {
    const session = await browser.newBrowserCDPSession();
    const { processInfo } = await session.send("SystemInfo.getProcessInfo");
    await session.detach();
    return processInfo.reduce((total, each) => total + each.cpuTime, 0);
  },
  screenshot: async (path) => void (await page.screenshot({ path })),
};

/** The page does its work in animation frames, and one piece of work may ask for another. */
function settle() {
  return page.evaluate(async () => {
    for (let i = 0; i < 2; i++) await new Promise(requestAnimationFrame);
  });
}

for await (const line of createInterface({ input: process.stdin })) {
  const [action, ...parameters] = JSON.parse(line);
  let value = null;
  try {
    value = await actions[action](...parameters);
    if (action !== "evaluate") await settle();
  } catch (error) {
    problems.push(String(error));
  }
  console.log(JSON.stringify({ value: value ?? null, problems: problems.splice(0) }));
}
await browser.close();
