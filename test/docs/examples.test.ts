import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { entries, folderOf, readText } from "../../scripts/docs/catalog.ts";
import { selfSigned } from "../../src/engines/terraform/certificate.ts";
import { KINDS } from "../../src/schema/resource.ts";
import { tofu } from "../support/engine.ts";
import { allGuests, asRoot } from "../support/guests.ts";
import { drover, ROOT, succeed, tool, writeFiles } from "../support/programs.ts";
import { auditorToken } from "../support/pveum.ts";
import { website } from "../support/servers.ts";

const everyKind = await entries();
// The other kinds need a newer engine, and their own tests run their examples.
const all = everyKind.filter(({ kind }) => kind === "resources" || kind === "dataSources");
const forVersion8 = ({ example = "" }) => example.startsWith("# Proxmox VE 8 only");
const keyword = {
  resources: "resource",
  dataSources: "data",
  actions: "action",
  listResources: "list",
  ephemeralResources: "ephemeral",
};

/**
 * One configuration from many examples. Those that build on another repeat its block word for word, and share it here;
 * two different blocks of one name are left for the engine to refuse.
 */
function merged(examples: typeof all) {
  const blocks = examples.flatMap(({ name, example = "" }) =>
    (example.match(/^\w.*\{\}$|^\w.*\{\n[\s\S]*?^\}$/gm) ?? []).map((block) =>
      block.replace(/^output "/, `output "${name}_`),
    ),
  );
  return [...new Set(blocks)].join("\n\n");
}

/** The types of which the state lacks an instance. */
function unapplied(examples: typeof all, addresses: string[]) {
  const prefix = ({ kind, name }: (typeof all)[number]) => `${kind === "resources" ? "" : "data."}${name}.`;
  return examples.map(prefix).filter((start) => !addresses.some((address) => address.startsWith(start)));
}

/** What Proxmox shows to no read-only login, in any way. */
const HIDDEN_FROM_AUDITORS = /vm-999999999-|ACME (account|DNS plugin)/;

/** Plans each resource with a token that has only PVEAuditor. */
async function expectAuditorToPlan(work: Awaited<ReturnType<typeof tofu.workspace>>) {
  const login = { ...work.env };
  Object.assign(work.env, { PROXMOX_VE_API_TOKEN: await auditorToken(work.sim), PROXMOX_VE_PASSWORD: undefined });
  const resources = Object.keys(work.instances()).filter((address) => !address.startsWith("data."));
  const { actions, warnings } = await work.planActions(undefined, ...resources.map((each) => `-target=${each}`));
  Object.assign(work.env, login);
  expect(actions).toEqual({});
  const unseen = warnings.map(({ summary }) => summary).filter((summary) => summary.includes("not refreshed"));
  expect(unseen.filter((summary) => !HIDDEN_FROM_AUDITORS.test(summary))).toEqual([]);
}

/** Files, volumes and snapshots hold data, the nodes' own settings are the installer's, and the rest are steps to take. */
const NOT_ADOPTED =
  /_(image|volume|file|iso|cloud_init_disk|snapshot|dns|time|hosts|node_config|repository|certificate|disk_zfs|applier|sync)$/;

/** Adopts the cluster into an empty folder. */
async function expectAdoptionToOnlyImport(applied: Awaited<ReturnType<typeof tofu.workspace>>) {
  const { sim } = applied;
  const work = await tofu.workspace({ sim, env: asRoot(sim) });
  const { code, stdout, stderr } = await drover(["adopt", "--all", "--json"], { cwd: work.dir, env: work.env });
  const { resources, warnings } = JSON.parse(stdout);
  expect([code, warnings], stderr).toEqual([0, []]);
  await work.command("fmt", "-check");
  const { actions } = await work.planActions();
  const others = Object.entries(actions).filter(([, action]) => action !== "import");
  expect(others, others.length > 0 ? await work.command("plan", "-no-color") : "").toEqual([]);
  expect(Object.keys(actions)).toHaveLength(resources.length);
  const types = Object.keys(applied.instances()).map((address) => address.split(".")[0]);
  const missing = all.filter(({ kind, name, shape, type }) => {
    const isExpected = kind === "resources" && types.includes(name) && shape !== "telmate" && "declaration" in type;
    return isExpected && !NOT_ADOPTED.test(name) && !resources.some((each) => each.type === name);
  });
  // A guest's own attributes stand for these two.
  expect(missing.map(({ name }) => name).filter((name) => !/_(firewall_options|haresource)$/.test(name))).toEqual([]);
  if (types.includes("proxmox_haresource")) expect(work.read("adopted-guests.tf")).toMatch(/^ {2}ha +=/m);
}

const REQUIRED_VARIABLES = [
  'iso_url = "https://example.com/a.iso"',
  'pve2 = { endpoint = "pve2.invalid", fingerprint = null }',
];

it("has an example of every type, and of nothing else", () => {
  const lacking = everyKind.filter(({ kind, name, example }) => !example?.includes(`${keyword[kind]} "${name}" `));
  expect(lacking.map(({ examplePath }) => examplePath)).toEqual([]);
  const folders = KINDS.map((kind) => `examples/${folderOf(kind)}`).filter((folder) => existsSync(join(ROOT, folder)));
  const files = folders.flatMap((folder) =>
    readdirSync(join(ROOT, folder), { recursive: true, encoding: "utf8" })
      .filter((path) => path.includes("."))
      .map((path) => `${folder}/${path}`),
  );
  expect(files.sort()).toEqual(everyKind.map(({ examplePath }) => examplePath).sort());
});

it("has formatted examples, each of which is valid alone", async () => {
  await succeed(await tool("tofu"), ["fmt", "-check", "-recursive", "examples"], { cwd: ROOT });
  const work = await tofu.workspace();
  const { cert, key } = selfSigned();
  const calls = all.map(({ kind, name, example = "" }) => {
    work.writeModule(`${kind}-${name}`, example);
    if (example.includes("pve2.pem"))
      writeFiles(join(work.dir, `${kind}-${name}`), { "pve2.pem": cert, "pve2.key": key });
    const given = REQUIRED_VARIABLES.find((line) => example.includes(`variable "${line.split(" ")[0]}"`)) ?? "";
    return `module "${kind}-${name}" {\n  source = "./${kind}-${name}"\n  ${given}\n}`;
  });
  await work.init(calls.join("\n"));
  expect(await work.command("validate", "-no-color")).toContain("The configuration is valid");
});

it("applies the examples, plans nothing more, and destroys them", async () => {
  const examples = all.filter((each) => !forVersion8(each));
  const work = await tofu.workspace({ timeScale: 0.002 });
  const site = await website({ "installer.iso": Buffer.alloc(2048) });
  const { cert, key } = selfSigned();
  work.write({ "main.tf": merged(examples), "provider.tf": readText("examples/provider/provider.tf") });
  work.write({ "pve2.pem": cert, "pve2.key": key });
  // Some objects are for root@pam alone, logged in with a password.
  Object.assign(work.env, {
    PROXMOX_VE_ENDPOINT: undefined,
    PROXMOX_VE_API_TOKEN: undefined,
    PROXMOX_VE_USERNAME: "root@pam",
    PROXMOX_VE_PASSWORD: work.sim.password,
    TF_VAR_endpoint: work.sim.endpoint,
    TF_VAR_pve2: JSON.stringify({ endpoint: await work.sim.endpointOf("pve2"), fingerprint: work.sim.fingerprint }),
    TF_VAR_iso_url: `${site.url}/installer.iso`,
  });
  await work.apply();
  expect(unapplied(examples, Object.keys(work.instances()))).toEqual([]);
  await work.expectEmptyPlan();
  await expectAuditorToPlan(work);
  await expectAdoptionToOnlyImport(work);
  await work.destroy();
  expect((await allGuests(work.sim)).map(({ vmid }) => vmid)).toEqual([]);
  for (const path of ["/pools", "/cluster/sdn/zones", "/cluster/backup", "/cluster/ha/resources"]) {
    expect(await work.sim.call("GET", path), path).toEqual([]);
  }
});

it("does the same with those for Proxmox VE 8", async () => {
  const examples = all.filter(forVersion8);
  const work = await tofu.workspace({ pve: 8 });
  await work.apply(merged(examples));
  expect(unapplied(examples, Object.keys(work.instances()))).toEqual([]);
  expect(await work.sim.call("GET", "/cluster/ha/groups/databases")).toMatchObject({ nodes: "pve:2,pve2:1" });
  await work.expectEmptyPlan();
  await expectAuditorToPlan(work);
  await expectAdoptionToOnlyImport(work);
  await work.destroy();
  expect(await work.sim.call("GET", "/cluster/ha/groups")).toEqual([]);
});
