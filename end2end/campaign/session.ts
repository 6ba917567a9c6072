// One person's browser: its two tabs, the ways to move between pages, and waiting for them.
import type { Profile } from "./browser";
import type { Habits, Move } from "./habits";
import type { Network } from "./network";
import { Violation } from "./oracle";
import type { Tab } from "./tab";
import { look, type View } from "./view";
import { until } from "./wait";

export class Session {
  private readonly open: Tab[] = [];

  private constructor(
    /** The tab that the person is looking at. */
    public tab: Tab,
    private readonly profile: Profile,
    private readonly network: Network,
    private readonly habits: Habits,
    private readonly home: string,
  ) {}

  static async start(
    profile: Profile,
    network: Network,
    habits: Habits,
    home: string,
  ): Promise<Session> {
    const session = new Session(await profile.tab(0), profile, network, habits, home);
    await session.switchTo(session.tab);
    return session;
  }

  async move(move: Move): Promise<void> {
    if (move === "stay") return;
    this.network.log(`moves: ${move}`);
    if (move === "reload") await this.tab.reload();
    else if (move === "other tab") await this.switchTo(await this.otherTab());
    else if (move === "address" || !(await this.tab.back())) await this.tab.goTo(this.address);
  }

  /** Waits until the page has loaded and is not working on anything, and looks at one form. */
  settle(form: string, tab = this.tab): Promise<View> {
    return this.wait(tab, form, this.habits.script === "wasm");
  }

  /** Waits until nothing is on its way from any tab, and nothing will be without a press. */
  async calm(): Promise<void> {
    await until("the network to fall quiet", async () => {
      for (const tab of this.open) await this.wait(tab, "form", true);
      return this.network.idle;
    });
  }

  /**
   * Closes the other tab if it shows an error or an open question. A person who later answered
   * that would be sending an old form again on purpose.
   */
  async closeUnfinished(): Promise<void> {
    const other = this.open.find((tab) => tab !== this.tab);
    const view = other && (await this.settle("form", other));
    if (!other || (view?.page === "site" && !view.open)) return;
    this.network.log("closes the other tab");
    this.open.splice(this.open.indexOf(other), 1);
    await other.clear();
  }

  async closeTabs(): Promise<void> {
    for (const tab of this.open.splice(0)) await tab.clear();
  }

  private get address(): string {
    return this.network.url + this.home;
  }

  private get scripts(): boolean {
    return this.habits.script !== "no script";
  }

  private async otherTab(): Promise<Tab> {
    const first = await this.profile.tab(0);
    return this.tab === first ? this.profile.tab(1) : first;
  }

  private async switchTo(tab: Tab): Promise<void> {
    this.tab = tab;
    if (this.open.includes(tab)) return;
    this.open.push(tab);
    await tab.emulate(this.habits.device, this.scripts);
    await tab.goTo(this.address);
  }

  private wait(tab: Tab, form: string, forWasm: boolean): Promise<View> {
    let view: View | undefined;
    const what = (): string => `a page that is ${view ? JSON.stringify(view) : "loading"}`;
    return until(what, async () => {
      if (forWasm) this.network.releaseWasm();
      view = tab.loading ? undefined : await tab.run(look, form, this.scripts);
      if (!view || tab.loading) return undefined;
      if (view.wasm === "crashed") throw new Violation("Crashed", "The WASM panicked.");
      return !view.busy && !(forWasm && view.wasm === "loading") && view;
    });
  }
}
