import { matching } from "../../objects/matching.ts";
import { TLS_VERSIONS } from "../../pve/client/settings.ts";
import { checksumFault } from "../../resources/files/checksum.ts";
import { blocks, flag, integer, type StateOf, text } from "../../schema/attributes.ts";
import { bpgPlace, legacyVolumeId } from "./shared.ts";

export const CONTENTS: readonly string[] = ["backup", "import", "iso", "snippets", "vztmpl"];

const single = { maxItems: 1, replace: true } as const;

const sourceFile = {
  path: text("The file's path or URL.", { required: true, replace: true }),
  file_name: text("Its name on the storage; the source's if omitted.", { default: "", replace: true }),
  checksum: text("Its SHA-256.", {
    default: "",
    replace: true,
    check: (value) => (value ? checksumFault(value, "sha256") : undefined),
  }),
  insecure: flag("Whether to accept any certificate from the URL's server.", { default: false, replace: true }),
  min_tls: text("The oldest TLS version to accept from it.", {
    default: "",
    replace: true,
    oneOf: ["", ...TLS_VERSIONS.keys()],
  }),
  changed: flag("Flipping this uploads the file again.", { default: false, replace: true }),
};

const sourceRaw = {
  data: text("The text.", { required: true, replace: true }),
  file_name: text("Its name on the storage.", { required: true, replace: true }),
  resize: integer("Pads it with spaces to this many bytes.", { default: 0, replace: true, min: 0, max: 2 ** 28 }),
};

export const attributes = {
  ...bpgPlace,
  id: legacyVolumeId,
  content_type: text("The kind of content; told from the source's name if omitted. `snippets` and `backup` need SSH.", {
    computed: true,
    replace: true,
    oneOf: CONTENTS,
  }),
  source_file: blocks("A file on this machine, or a URL that this machine downloads.", sourceFile, single),
  source_raw: blocks("A text to store.", sourceRaw, single),
  file_mode: text("The permissions, in octal, of a file that goes over SSH.", {
    replace: true,
    check: matching(/^(0?[0-7]{3,4})?$/, "octal digits, such as 0700"),
  }),
  overwrite: flag("Whether a file that already has this name is overwritten, with a warning. If not, it is an error.", {
    default: true,
  }),
  timeout_upload: integer("Seconds that the transfer may take.", { default: 1800, min: 1 }),
  upload_mode: text(
    "How a file goes over SSH: `stream` pipes it to `tee`, with sudo where needed, and `sftp` writes it as the SSH user.",
    { default: "stream", oneOf: ["stream", "sftp"] },
  ),
  file_name: text("Its name on the storage.", { output: true }),
  file_size: integer("The size of the source file when it was uploaded.", { output: true }),
  file_modification_date: text("When that file was last modified.", { output: true }),
  file_tag: text("Its ETag, or for a local file its time and size.", { output: true }),
};

export type File = StateOf<typeof attributes>;
