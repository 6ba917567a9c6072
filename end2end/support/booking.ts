import { fileURLToPath } from "node:url";
import { built, Server } from "./server";
import { freePort, launch } from "./service";

/** One of a visitor's bookings, as `/bookings.json` lists them. */
export type Booking = {
  number: number;
  tour: number;
  name: string;
  seats: number;
  cancelled: boolean;
};

/** The booking example, with the htmx of this major version. */
export async function launchBooking(htmx: 2 | 4 = 2): Promise<Server> {
  const port = await freePort();
  const file = new URL(`../node_modules/htmx${htmx}/dist/htmx.min.js`, import.meta.url);
  const settings = { ADDRESS: `127.0.0.1:${port}`, HTMX_FILE: fileURLToPath(file) };
  return launch(new Server(port, [built("debug", "examples", "booking")], settings));
}
