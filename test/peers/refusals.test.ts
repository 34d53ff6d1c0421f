// A refusal names its real cause, also where that is a missing grant or a default.
import { expect, it } from "vitest";
import { driver } from "../support/driver.ts";
import { tokenWith } from "../support/guests.ts";

const url = "https://images.example.com/a.img";
const download = (datastore_id: string) => ({ node_name: "pve", datastore_id, content_type: "iso", url });

it("says that a storage may be hidden only to a login that could not see it", async () => {
  const cluster = await driver({ cluster: { extends: "lab", urls: [{ url, size: "1M" }] } });
  const file = cluster.resource("proxmox_download_file");
  expect((await file.applyFailing(download("nowhere"))).text).not.toContain("hidden");
  Object.assign(cluster.env, await tokenWith(cluster.sim, {}));
  expect((await file.applyFailing(download("local"))).errors[0].detail).toMatch(
    /hidden from .* lacks the privilege Datastore.AllocateSpace on \/storage\/local/,
  );
});
