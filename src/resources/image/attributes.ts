import { flag, integer, type StateOf, text } from "../../schema/attributes.ts";
import { durationFault } from "../../schema/duration.ts";
import { withTwin } from "../../schema/write-only.ts";
import { checksumFault, parseChecksum } from "../files/checksum.ts";
import { DOWNLOADERS } from "../files/download.ts";
import { urlFault } from "../files/names.ts";

export const attributes = {
  node: text("The node that stores it. On shared storage, every node can then use it.", {
    required: true,
    replace: true,
  }),
  storage: text("A storage that takes its kind of content, such as `local`.", { required: true, replace: true }),
  ...withTwin(
    "url",
    text(
      "Where to download it. A file that ends in `.xz`, `.zst`, `.gz` or `.bz2` is unpacked, unless it is a container template.",
      { check: urlFault, conflicts: ["path"] },
    ),
  ),
  path: text("A file on this machine to upload instead. It is unpacked in the same way.", {
    check: (value) => (/^\s*https?:/i.test(value) ? "That is a URL: give it as url." : undefined),
  }),
  checksum: text(
    "The checksum of the file as published, before unpacking: `sha256:…`, or the digits alone. MD5, SHA-1 and SHA-2 work. A new checksum fetches the file again.",
    {
      check: (value) => checksumFault(value),
      same: (a, b) => parseChecksum(a)?.value === parseChecksum(b)?.value,
    },
  ),
  content: text(
    "`import` for a disk image, `iso` for a CD, `vztmpl` for a container template. If omitted, the name or the first bytes decide.",
    { computed: true, oneOf: ["import", "iso", "vztmpl"] },
  ),
  file_name: text(
    "Its name on the storage; the source's if omitted. A disk image's ending is set to its real format, as Proxmox demands.",
    {
      check: (value) =>
        /^[^/\\]*\w[^/\\]*$/.test(value)
          ? undefined
          : `${JSON.stringify(value)} is not a file's name. Leave out any folder.`,
    },
  ),
  download_by: text(
    "Who downloads `url`. With `auto`, the node does if it can and may, and otherwise this machine, which then uploads. A URL with credentials is then not given to the node, which would log it.",
    { default: "auto", oneOf: DOWNLOADERS },
  ),
  insecure: flag("Whether to accept any certificate from the server of `url`.", { default: false }),
  follow_source: flag(
    "Whether each plan looks for new bytes behind the same `url` or `path`, and replaces the file if there are any.",
    { default: false },
  ),
  timeout: text("How long the transfer may take.", { default: "1h", check: durationFault }),
  id: text("The volume ID, for a disk's `image`, a CD-ROM's `file` or a container's template.", { output: true }),
  size: integer("Its size on the storage, in bytes.", { output: true }),
  source_version: text("What the source looked like when it was fetched. It is kept only with `follow_source`.", {
    output: true,
  }),
};

export type Image = StateOf<typeof attributes>;

export const names = { node: "node", storage: "storage" } as const;
