// Two proxies give one server two origins, as a front end under Trunk has.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { inEachMode } from "../../support/modes";
import { launchProxy } from "../../support/proxy";
import { button, expect, note, result, Site, sendAgain, Trial, test } from "./harness";

for (const isAllowed of [true, false]) {
  test(`a form on an origin that the app ${isAllowed ? "allows is sent" : "doesn't allow says so"}`, async ({
    page,
  }) => {
    let port = 0;
    await using pages = await launchProxy(() => ({ port }));
    await using api = await launchProxy(() => ({ port }));
    await using site = await Site.launch({
      SERVER_URL: api.url,
      ...(isAllowed && { ALLOW_ORIGIN: pages.url }),
    });
    port = site.server.port;
    const trial = new Trial(site);
    await page.goto(`${pages.url}/home?trial=${trial.name}`);
    await page.waitForSelector("body[data-hydrated]");
    await page.getByRole("link").click();
    const sent = page.waitForRequest(`${api.url}/**`);
    await button(page).click();
    await sent;
    if (!isAllowed) {
      await expect(page.getByRole("status")).toContainText("doesn't accept forms from this site");
      expect(trial.runs()).toEqual([]);
      return;
    }
    await expect(result(page)).toHaveText("Order 1: tea");
    await button(page).click();
    await sendAgain(page);
    await expect(result(page)).toHaveText("Order 2: tea");
  });
}

inEachMode((wasm) => {
  for (const isAllowed of [true, false]) {
    test(`a form in the frame of a site that the app ${isAllowed ? "allows is sent" : "doesn't allow says so"}`, async ({
      page,
    }) => {
      let html = "";
      await using other = createServer((_, reply) =>
        reply
          .setHeaders(new Headers({ "content-type": "text/html", connection: "close" }))
          .end(html),
      );
      await once(other.listen(0, "127.0.0.1"), "listening");
      const origin = `http://localhost:${(other.address() as AddressInfo).port}`;
      await using site = await Site.launch(isAllowed ? { ALLOW_ORIGIN: origin } : {});
      const trial = new Trial(site);
      html = `<iframe width="800" height="600" src="${trial.url("/order")}"></iframe>`;
      await page.goto(origin);
      const frame = page.frameLocator("iframe").locator(wasm ? "body[data-hydrated]" : "body");
      await note(frame).fill("coffee");
      await button(frame).click();
      if (isAllowed) await expect(result(frame)).toHaveText("Order 1: coffee");
      else await expect(frame).toContainText("another site");
      expect(trial.runs()).toHaveLength(isAllowed ? 1 : 0);
      other.closeAllConnections();
    });
  }
});
