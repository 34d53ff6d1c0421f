import { expect, it } from "vitest";
import { readText } from "../../scripts/docs/catalog.ts";
import { droverPackage } from "../../src/compat/pulumi/packages.ts";
import { bothNames, longName, namesOf, nativeName } from "../../src/objects/family.ts";
import { catalog, entriesOf } from "../../src/provider/catalog.ts";
import { KINDS } from "../../src/schema/resource.ts";

const load = () => Promise.reject();

/** A line for each Terraform name with its shape, and for each Pulumi token with its type. */
function presentNames() {
  const { resources, functions } = droverPackage(catalog);
  return [
    ...KINDS.flatMap((kind) =>
      catalog[kind].flatMap((each) => namesOf(each).map((name) => `${kind} ${name} ${each.shape}`)),
    ),
    ...[...resources, ...functions].map(({ token, type }) => `pulumi ${token} ${type}`),
  ];
}

// A release adds its new lines to the file. No line is ever changed or removed.
it("keeps every released name and token, with its shape", () => {
  const released = readText("test/released/names.txt").trim().split("\n");
  const present = new Set(presentNames());
  expect(released.length).toBeGreaterThan(800);
  expect(released.filter((line) => !present.has(line))).toEqual([]);
});

it("refuses a name that two types have", () => {
  const families = [{ resources: [bothNames("acl", load)] }, { resources: [nativeName("acl", load)] }];
  expect(() => entriesOf(families, "resources")).toThrow("The resource proxmox_acl is declared twice.");
});

it("refuses a Pulumi token that two types have, and takes no namesake for a twin", () => {
  const packageOf = (...resources) => droverPackage({ version: "1.0.0", resources, dataSources: [] });
  expect(() => packageOf(longName("user", load), nativeName("user", load))).toThrow("are both drover:index:User");

  const { resources } = packageOf(longName("user", load, { bridgeNamesOnly: true }), nativeName("user", load));
  expect(resources.find(({ token }) => token === "drover:index:User")).toMatchObject({
    type: "proxmox_user",
    twins: ["proxmox_user"],
    aliases: [],
  });
});
