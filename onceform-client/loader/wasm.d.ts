// What ../src/lib.rs exports. scripts/client bundles its bindings under this name.
declare module "onceform-wasm" {
  export type Options = {
    url: string;
    family: string;
    prefix: string;
    token?: string;
    repeatable: boolean;
    reset: boolean;
    retries: number;
    slowAfter: number;
    timeout: number;
  };

  /** The driver calls these in the middle of a step, so none may run the app's code at once. */
  export interface Host {
    word(name: string, part: string): string | undefined;
    /** Returns the status line to write to. */
    show(state: string, busy: boolean): Element | undefined;
    progress(share: number): void;
    send(xhr: XMLHttpRequest, headers: Record<string, string>, body: FormData | string): void;
    /** With no arguments, there is no answer. */
    end(
      status?: number,
      headers?: string,
      body?: Uint8Array<ArrayBuffer>,
      replayed?: boolean,
      location?: string,
    ): void;
  }

  export default function init(options: { module_or_path: URL }): Promise<unknown>;
  export function mount(form: HTMLFormElement, options: Options, host: Host): number;
  export function unmount(id: number): void;
  export function submit(id: number, event: Event, entries: unknown, multipart: boolean): void;
  export function recall(press: Event): void;
  export function listen(): void;
}

declare const WASM_HASH: string;
