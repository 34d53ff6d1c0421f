import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { parse } from "yaml";
import { describeAttributes } from "../../scripts/docs/attributes.ts";
import { folderOf, ROOT, readText } from "../../scripts/docs/catalog.ts";
import { referencePages } from "../../scripts/docs/pages.ts";
import { provider } from "../../src/provider/provider.ts";
import { type Attributes, blocks, flag, integer, text } from "../../src/schema/attributes.ts";
import { KINDS } from "../../src/schema/resource.ts";

const pages = await referencePages();
const described = (attributes: Attributes) => describeAttributes(attributes).join("\n");

describe("the reference pages", () => {
  it("are fresh", () => {
    const folders = KINDS.map((kind) => `docs/${folderOf(kind)}`).filter((folder) => existsSync(join(ROOT, folder)));
    const found = folders.flatMap((folder) => readdirSync(join(ROOT, folder)).map((file) => `${folder}/${file}`));
    const held = new Map(["docs/index.md", ...found].map((path) => [path, readText(path)]));
    const stale = [...new Set([...pages.keys(), ...held.keys()])].filter((path) => pages.get(path) !== held.get(path));
    expect(stale, "Run `npm run docs`.").toEqual([]);
  });

  it("cover every type, with the front matter that a registry reads", () => {
    for (const kind of KINDS) {
      for (const name of Object.keys(provider[kind])) {
        const page = pages.get(`docs/${folderOf(kind)}/${name.replace("proxmox_", "")}.md`);
        expect(parse(page?.split(/^---$/m)[1] ?? ""), name).toEqual({
          page_title: expect.stringContaining(`${name} `),
          subcategory: expect.stringMatching(/\w/),
          description: expect.stringMatching(/\.$/),
        });
      }
    }
  });

  it("start with the example and end with the import, and stay small", () => {
    const headings = pages.get("docs/resources/vm.md")?.match(/(?<=^## ).*/gm);
    expect(headings).toEqual(["Example", "Arguments", "Outputs", "Nested attributes", "Import"]);
    expect(pages.get("docs/resources/virtual_environment_acl.md")).toContain("another name for [`proxmox_acl`]");
    expect(pages.get("docs/resources/virtual_environment_pool.md")).toContain("`pool_id`");
    expect([...pages].filter(([, page]) => page.length > 50_000).map(([path]) => path)).toEqual([]);
  });

  it("say all that a declaration holds", () => {
    const size = integer("A | <b>.", { min: 1, max: 9, default: 2, since: "9.0", replace: true, conflicts: ["other"] });
    expect(described({ size })).toContain(
      "| `size` | integer | A \\| &lt;b>. From 1 to 9. Default: `2`. Not with `other`. A change replaces the resource. Needs Proxmox VE 9.0. |",
    );
  });

  it("describe what repeats once, and keep apart what differs", () => {
    const options = Object.fromEntries([..."abcdefghi"].map((name) => [name, flag(`Option ${name}.`)]));
    const { a, ...fewer } = options;
    const page = described({
      ...Object.fromEntries([0, 1, 2].map((slot) => [`ip${slot}`, text(`For net${slot}.`)])),
      server1: text("A server."),
      server2: text("A server."),
      first: blocks("One.", options),
      same: blocks("Two.", { ...options }),
      similar: blocks("Three.", { ...fewer, z: flag("Its own.") }),
    });
    expect(page).toMatch(/`ip0` to `ip2`.*`server1` \|.*`server2` \|.*`same` \| \[blocks\]\(#first\)/s);
    expect(page).toMatch(/### `similar`\nAs \[`first`\]\(#first\), without `a`\..*`z`/s);
    expect(page.match(/Option b\./g)).toHaveLength(1);
  });
});
