/** Who may use the endpoints for nodes' settings, certificates, mappings, metrics and notifications. */
import { describe, expect, it } from "vitest";
import { areas } from "../../src/simulator/api/index.ts";
import { Caller } from "../../src/simulator/model/caller.ts";
import { apiSchema, hasApiSchema } from "../support/api-schema.ts";

const OURS =
  /^\/cluster\/(acme|mapping|metrics|notifications)|^\/nodes\/\{node\}\/(apt|certificates|config|dns|hardware|hosts|time)/;
const PATHS = [
  "/",
  "/nodes/x",
  "/mapping/notifications",
  ...["dir", "pci", "usb"].flatMap((kind) => [`/mapping/${kind}`, `/mapping/${kind}/x`]),
];
const PRIVILEGES = ["Sys.Audit", "Sys.Modify", "Sys.AccessNetwork", "Mapping.Audit", "Mapping.Use", "Mapping.Modify"];
const GRANTS = PATHS.flatMap((path) => PRIVILEGES.map((privilege) => `${path} ${privilege}`));
const HOLDINGS = [[], GRANTS, ...GRANTS.flatMap((one) => [[one], GRANTS.filter((other) => other !== one)])];

function passes([operator, ...operands], held: string[]): boolean {
  if (operator === "and") return operands.every((each) => passes(each, held));
  if (operator === "or") return operands.some((each) => passes(each, held));
  const [path, privileges, any] = operands;
  return privileges[any ? "some" : "every"]((each) => held.includes(`${path.replace(/\{\w+\}/g, "x")} ${each}`));
}

function isAllowed({ allow }, held: string[]): boolean {
  const permissions = (_, path: string) => new Set(PRIVILEGES.filter((each) => held.includes(`${path} ${each}`)));
  try {
    allow(new Caller({ permissions } as never, "ops@pve"), { node: "x", id: "x" });
    return true;
  } catch {
    return false;
  }
}

describe.skipIf(!hasApiSchema)("permissions of node and cluster settings (needs ../shared/pve-api)", () => {
  it("agree with the API schema", () => {
    const routes = areas.flatMap((area) => area.routes).filter(({ path }) => OURS.test(path));
    const wrong = routes.filter((route) => {
      const { check, user } = apiSchema(9)[`${route.method} ${route.path}`].permissions ?? {};
      return HOLDINGS.some((held) => isAllowed(route, held) !== (check ? passes(check, held) : user === "all"));
    });
    expect(routes.length).toBeGreaterThan(70);
    expect(wrong.map(({ method, path }) => `${method} ${path}`)).toEqual([]);
  });
});
