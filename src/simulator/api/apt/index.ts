import { createHash } from "node:crypto";
import { assertUnmodified, fail } from "../../core/errors.ts";
import { flag, integer, required, text } from "../../core/params.ts";
import { type Area, get, needs, post, put } from "../../core/route.ts";
import { bit } from "../../core/text.ts";
import { type Repository, type StandardRepository, sourcesOf, standardRepositories } from "./sources.ts";

type Files = Map<string, Repository[]>;

const hashOf = (value: unknown): Buffer => createHash("sha256").update(JSON.stringify(value)).digest();
const digestOf = (files: Files): string => hashOf([...files]).toString("hex");

function configured(files: Files, { repository: wanted }: StandardRepository): Repository | undefined {
  const key = ({ URIs, Components }: Repository): string => `${URIs} ${Components}`;
  return [...files.values()].flat().find((each) => key(each) === key(wanted));
}

const PATH = "/nodes/{node}/apt/repositories";
const allow = needs("/nodes/{node}", "Sys.Modify");
const digest = text({ maxLength: 80 });

export const aptArea: Area = {
  routes: [
    get(PATH, { allow: needs("/nodes/{node}", "Sys.Audit") }, ({ cluster, node }) => {
      const files = sourcesOf(cluster, node.name);
      return {
        digest: digestOf(files),
        errors: [],
        infos: [],
        files: [...files].map(([path, repositories]) => ({
          path,
          repositories,
          "file-type": repositories[0]?.FileType,
          digest: [...hashOf(repositories)],
        })),
        "standard-repos": standardRepositories(cluster.pve).map((each) => {
          const { handle, name, description } = each;
          return { handle, name, description, status: configured(files, each)?.Enabled };
        }),
      };
    }),
    put(PATH, { allow, params: { handle: required(text()), digest } }, ({ cluster, node }, input) => {
      const files = sourcesOf(cluster, node.name);
      assertUnmodified(digestOf(files), input.digest);
      const standard =
        standardRepositories(cluster.pve).find(({ handle }) => handle === input.handle) ??
        fail(`no standard repository for handle '${input.handle}' on host product 'pve'`);
      const held = configured(files, standard);
      if (held) held.Enabled = 1;
      else files.set(standard.path, [...(files.get(standard.path) ?? []), standard.repository]);
    }),
    post(
      PATH,
      { allow, params: { path: required(text()), index: required(integer()), enabled: flag, digest } },
      ({ cluster, node }, input) => {
        const files = sourcesOf(cluster, node.name);
        assertUnmodified(digestOf(files), input.digest);
        const file = files.get(input.path) ?? fail(`invalid path - ${input.path}`);
        const repository = file[input.index] ?? fail(`invalid index - ${input.index}`);
        if (input.enabled !== undefined) repository.Enabled = bit(input.enabled);
      },
    ),
  ],
};
