// Hooks into Turbo 8.
import { guards } from "./guard";
import { relay } from "./relay";

type BeforeFetch = { url: URL; fetchOptions: RequestInit; fetchRequest?: object };
type WithTurbo = { Turbo?: { session?: { recentRequests?: Set<string> } } };

/** Turbo takes a moment to show a redirect's page, and a submit in that moment would cancel it. */
const VISIT_MS = 300;

export function hookTurbo(): void {
  addEventListener("turbo:before-fetch-request", beforeFetch as EventListener, true);
}

function beforeFetch({ target, detail }: CustomEvent<BeforeFetch>): void {
  const guard = guards.get(target);
  if (!guard?.owns(detail.fetchOptions.method ?? "", detail.url)) return;
  detail.fetchRequest = {
    // Turbo reads this once the app's own listeners have changed the request, or paused it.
    get response(): Promise<Response> {
      // By this id Turbo knows a broadcast refresh for one that it caused itself.
      const [id, headers] = [`${Math.random()}`, new Headers(detail.fetchOptions.headers)];
      (window as WithTurbo).Turbo?.session?.recentRequests?.add(id);
      headers.set("x-turbo-request-id", id);
      return relay(guard, detail.url, { ...detail.fetchOptions, headers }, VISIT_MS);
    },
  };
}
