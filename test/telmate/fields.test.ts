import { readFileSync } from "node:fs";
import { beforeAll, describe, expect, it } from "vitest";
import { driver } from "../support/driver.ts";
import { ARCHIVE, asRoot } from "../support/guests.ts";
import { batchesOf, leavesOf, roundsOf, settable, tryBatch } from "./every-field.ts";
import { SUBJECTS, TRIED_BY_HAND } from "./field-samples.ts";

const page = readFileSync(new URL("../../docs/migrate-from-telmate.md", import.meta.url), "utf8");

/** The arguments that the migration page says never reach the server. */
function clientSide(type: string, all: readonly string[]): string[] {
  const section = page.split("## Arguments that do not reach the server")[1].split("\n## ")[0];
  const rows = section
    .split("\n")
    .map((line) => line.split("|").map((cell) => cell.match(/(?<=`)[\w.*]+(?=`)/g) ?? []));
  const listed = rows.filter(([, types]) => types?.includes(type)).flatMap(([, , names]) => names);
  return listed.flatMap((name) => {
    const found = all.filter((each) => new RegExp(`^${name.replaceAll("*", ".*")}$`).test(each));
    if (found.length === 0) throw new Error(`The page lists ${name}, which ${type} does not have.`);
    return found;
  });
}

let cluster: Awaited<ReturnType<typeof driver>>;

beforeAll(async () => {
  const files = [
    { name: "snippets/hook.sh", text: "#!/bin/sh\n" },
    { name: "iso/other.iso", size: 2048 },
  ];
  const shared = { id: "shared1", type: "dir", content: "images,rootdir,iso,snippets", shared: true, files };
  cluster = await driver({
    timeScale: 0.0001,
    cluster: { extends: "lab", storages: [shared, { ...shared, id: "shared2" }] },
  });
  Object.assign(cluster.env, asRoot(cluster.sim));
  cluster.warm = true;
  for (const id of ["first", "second"]) {
    await cluster.sim.call("POST", "/cluster/mapping/pci", { id, map: ["node=pve,path=0000:01:00.0,id=10de:1234"] });
    await cluster.sim.call("POST", "/cluster/mapping/usb", { id, map: ["node=pve,id=046d:c52b"] });
  }
});

describe.each(SUBJECTS)("every argument of $type", (subject) => {
  const all = settable(subject.attributes);
  const local = clientSide(subject.type, all);
  const exempt = [...local, ...all.filter((name) => TRIED_BY_HAND[subject.type].test(name))];
  const rounds = subject.scenarios.flatMap((scenario) =>
    roundsOf(leavesOf(subject, scenario, exempt)).map((leaves) => ({ scenario, leaves })),
  );
  const batches = batchesOf(rounds).map((batch) => {
    const names = batch.flatMap(({ leaves }) => leaves.map(({ path }) => path.filter((step) => step !== 0).join(".")));
    return { batch, names, title: `${names[0]}${names.length > 1 ? ` and ${names.length - 1} more` : ""}` };
  });

  it("reaches the server, or is listed on the migration page", () => {
    const tried = batches.flatMap(({ names }) => names);
    expect(all.filter((name) => !tried.includes(name) && !exempt.includes(name))).toEqual([]);
  });

  it.each(batches)("$title", async ({ batch }) => {
    const host =
      subject.type === "proxmox_lxc_disk" &&
      (await cluster.create("proxmox_lxc", { target_node: "pve", ostemplate: ARCHIVE }));
    await tryBatch(cluster, subject, batch, host ? { container: host.state.id } : {});
  });
});
