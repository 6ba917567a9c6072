// Loads the WASM, once a page has a form for it.
import init from "onceform-wasm";

let loading: Promise<unknown> | undefined;
export let isLoaded = false;

/** Resolves when the WASM is ready, or can't be. */
export function load(): Promise<unknown> {
  loading ??= (async () => {
    await init({ module_or_path: new URL(`client.${WASM_HASH}.wasm`, import.meta.url) });
    isLoaded = true;
  })().catch((error) => console.warn("Onceform's forms go on without their WASM.", error));
  return loading;
}
