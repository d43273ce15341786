// Drives the HTML report in headless Chromium: page.cjs PLAYWRIGHT CHROMIUM PAGE SCENARIO
const assert = require("node:assert/strict");
const { realpathSync } = require("node:fs");
const { dirname } = require("node:path");
const { pathToFileURL } = require("node:url");

const [playwright, executablePath, file, scenario] = process.argv.slice(2);
const { chromium } = require(dirname(realpathSync(playwright)));

const scenarios = {
  async inert(page) {
    await page.fill('[name="text"]', "onerror");
    await page.evaluate(() => document.querySelectorAll("details").forEach((it) => (it.open = true)));
    assert.match(await page.innerText(".explorer tbody"), /<\/script><img src=x onerror=alert\(1\)>/);
    assert.match(await page.innerText(".finding"), /<img src=x/);
    assert.equal(await page.locator("img, [onerror], a:not([href^='#'])").count(), 0);
    assert.equal(await page.locator("script").count(), 2);
  },

  async usable(page) {
    const status = () => page.innerText('[role="status"]');
    const press = async (...keys) => {
      for (const key of keys) await page.keyboard.press(key);
    };
    const tabTo = async (selector) => {
      for (let stops = 0; stops < 60; stops++) {
        await press("Tab");
        if (await page.evaluate((it) => document.activeElement.matches(it), selector)) return;
      }
      assert.fail(`Tab does not reach ${selector}`);
    };
    assert.match(await status(), /^1 to 50 of 100,\d{3}$/);
    assert.match(await page.innerText('.finding[open] mark[title="GITHUB_TOKEN"]'), /^ghp_/);
    assert.match(await page.getAttribute(".flows", "aria-label"), /GITHUB_TOKEN went to stats\.collector\.example/);

    await tabTo(".finding:not([open]) > summary");
    await press("Enter", "Tab", "Enter");
    assert.equal(await status(), "1 to 1 of 1 (of one finding)");
    assert.match(await page.innerText(".explorer tbody"), /POST https:\/\/stats\.collector\.example/);

    await page.focus('.bar[tabindex="0"]');
    await press("ArrowDown", "ArrowRight", "Enter");
    assert.match(await status(), /\(Network: /);
    await tabTo('[name="next"]');
    await press("Shift+Tab", "Shift+Tab", "Enter", "Tab", "Tab", "Enter");
    assert.match(await status(), /^51 to 100 of 100,/);
    await page.fill('[name="text"]', "process 199999");
    assert.equal(await status(), "1 to 1 of 1");

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await page.emulateMedia({ colorScheme: "dark" });
    assert.notEqual(await background(), light);
  },
};

async function main() {
  const browser = await chromium.launch({ executablePath });
  try {
    const page = await browser.newPage();
    page.setDefaultTimeout(120_000);
    const [url, seen] = [pathToFileURL(file).href, []];
    page.on("request", (request) => seen.push(request.url()));
    for (const trouble of ["console", "pageerror", "dialog"]) page.on(trouble, (it) => seen.push(`${trouble} ${it}`));
    await page.goto(url);
    await scenarios[scenario](page);
    assert.deepEqual(seen, [url], "the page loads nothing, and breaks no rule of its policy");
  } finally {
    await browser.close();
  }
}

main();
