// Drover's check of YAML and its MIME parts, against cloud-init's own reader where that is installed.
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { multipart, singlePart } from "../../src/pve/cidata/mime.ts";
import { yamlFault } from "../../src/pve/cidata/yaml/check.ts";
import { askCloudInit, cloudInit } from "../support/seeds.ts";

const LOADS = `
from cloudinit import util
def read(text):
    try:
        return util.load_yaml(text, default=False, allowed=(dict,)) is not False or __import__("yaml").safe_load(text) is None
    except Exception:
        return False`;

const TAKEN = [
  "",
  "runcmd:\n  - [wget, -O, -, example.com]\n",
  "runcmd:\n  - 'echo a &&\n  echo b'\n",
  "users:\n  - name: ops\n    groups: [\n    sudo,\n    adm\n    ]\n",
  "a: 1\na: 2\n",
  "a: &a {x: 1}\nb:\n  <<: [*a, {y: 2}]\n  =: 3\n",
  "a: &a [*a]\n",
  'a: "x\\ty\\u00fc\\\n  z"#note\n',
  "write_files:\n- path: /a\n  content: !!binary |\n    aGk=\n- content: |2-\n      \ttab\n\n    b\n",
  "%YAML 1.1\n---\nexpire: 2024-02-29\nat: 2024-1-2 3:04:05 +1\n...\n",
  "? a\n: - b\nc: {d, e: f, ? g}\nh: [i: j, http://k/l]\n",
  "a: >\n  Grüße 東京 🙂\nb: !!str 1\nc: !!set {d}\n",
];

/** With the line that is at fault. */
const REFUSED: [string, number][] = [
  ["runcmd:\n  - *.SECRET\n", 2],
  ["password: *SECRET\n", 1],
  ["password: !SECRET\n", 1],
  ["password: @SECRET\n", 1],
  ["password: !!int SECRET\n", 1],
  ['password: "SECRET\\q"\n', 1],
  ["a: 1\npassword: 'SECRET\nb: 2\n", 2],
  ["a: 1\nhostname:\tSECRET\n", 2],
  ["hostname: {{ SECRET }}\n", 1],
  ["runcmd:\n  - [test, SECRET, =, b]\n", 2],
  ["runcmd:\n  - [curl, http://a/?b=SECRET]\n", 2],
  ["a: 1\nSECRET\n", 2],
  ["a: echo SECRET: b\n", 1],
  ["expire: 2023-02-29\n", 1],
  ["a: &SECRET 1\nb: &SECRET 2\n", 2],
  ["a:\n  <<: SECRET\n", 2],
  ["a: 1\n---\nb: SECRET\n", 2],
  ["a: 1\r\nb: \x1bSECRET\r\n", 2],
  ["a: |SECRET\n", 1],
  ["a: [SECRET,\n", 1],
];

describe("the check of YAML", () => {
  it.each(TAKEN)("takes %j", (text) => expect(yamlFault(text)).toBeUndefined());

  it.each(REFUSED)("refuses %j, and quotes none of it", (text, line) => {
    expect(yamlFault(text)).toMatch(new RegExp(`^Line ${line} is not valid YAML: `));
    expect(yamlFault(text)).not.toContain("SECRET");
  });

  it("expands no alias, and refuses what would keep the guest's loader busy", () => {
    const chain = (length: number, line: (previous: string) => string) =>
      `a0: &a0 {x: 1}\n${Array.from({ length }, (_, n) => `a${n + 1}: &a${n + 1} ${line(`*a${n}`)}\n`).join("")}`;

    expect(yamlFault(chain(20_000, (each) => `[${each}, ${each}]`))).toBeUndefined();
    expect(yamlFault(chain(32, (each) => `{<<: [${each}, ${each}]}`))).toContain("a million entries");
    expect(yamlFault(chain(20_000, (each) => `{<<: ${each}}`))).toContain("a million entries");
    for (const sign of ["[", "- ", "? "]) expect(yamlFault(sign.repeat(100_000))).toContain("nested too deeply");
  });

  it.skipIf(!cloudInit)("agrees with cloud-init's loader on these, and on edits of them", () => {
    const known = [...TAKEN, ...REFUSED.map(([text]) => text)];
    const signs = [..."[]{},:-?#&*!|>'\"%=\t\n \\a1", ": ", "- ", "\n  ", "\n- ", "&a ", "*a", "<<", "---", "\r", ""];
    const edit = fc.tuple(fc.nat(80), fc.nat(2), fc.constantFrom(...signs));
    const edited = fc
      .tuple(fc.constantFrom(...known), fc.array(edit, { minLength: 1, maxLength: 3 }))
      .map(([original, edits]) =>
        edits.reduce(
          (text, [place, cut, sign]) =>
            Array.from(text)
              .toSpliced(place % (text.length + 1), cut, sign)
              .join(""),
          original,
        ),
      );
    // What an explicit tag makes of a damaged value is Python's affair, and is judged only roughly.
    const samples = fc.sample(edited, { seed: 1, numRuns: 3000 }).filter((text) => !/!!(binary|int)/.test(text));
    const texts = [...known, ...samples];

    const verdicts = askCloudInit(LOADS, texts);

    expect(texts.filter((text, index) => verdicts[index] !== (yamlFault(text) === undefined))).toEqual([]);
  });
});

const PARTS = `
from cloudinit import helpers, user_data, util
def read(text):
    message = user_data.UserDataProcessor(helpers.Paths({})).process(text.encode())
    parts = [part for part in message.walk() if not part.is_multipart()]
    return [[part.get_content_type(), util.decode_binary(util.fully_decoded_payload(part))] for part in parts]`;

describe("MIME parts", () => {
  const config = "#cloud-config\nwrite_files: [{path: /etc/motd, content: Grüße 東京 🙂 \\u6771}]\n";
  const script = "#!/bin/sh\n# --b\nprintf 'MIME-Version: 1.0\\n\\nПривет' | sendmail ops\n";
  const own = [
    'Content-Type: multipart/mixed;\n boundary="own"\nMIME-Version: 1.0\n',
    `--own\nContent-Transfer-Encoding: 7bit\nContent-Type: text/cloud-config\n\n${config}`,
    `--own\n\n${script}`,
    "--own--\n",
  ].join("\n");
  const files = [
    multipart([config, script], "b"),
    multipart([own], "b"),
    singlePart(own, "b"),
    singlePart(script, "b"),
  ];

  it("are ASCII, and other text stays as it is", () => {
    for (const file of files) expect(file).toMatch(/^[\n -~]+$/);
    expect(singlePart(config, "b")).toBe(config);
  });

  it.skipIf(!cloudInit)("reach cloud-init intact in any language", () => {
    const both = [
      ["text/cloud-config", config],
      ["text/x-shellscript", script],
    ];

    expect(askCloudInit(PARTS, files)).toEqual([both, both, both, both.slice(1)]);
  });
});
