/** Finds out what is managed already. A guest that is adopted twice is destroyed when either block is deleted. */
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Problem } from "../../schema/diagnostics.ts";
import type { Neighbours } from "./destination.ts";
import { type Instance, readState } from "./state.ts";

const textIn = (path: string): string => (existsSync(path) ? readFileSync(path, "utf8").trim() : "");

/** The folder's own state, or why it cannot be read there. `code` is its configuration, without comments. */
export function localState(folder: string, code: string): Pick<Neighbours, "instances" | "unreadState"> {
  const unread = (unreadState: string) => ({ instances: [], unreadState });
  // What `init` recorded also tells of a backend that a wrapper or a JSON file declares.
  const declared = `${code}\n${textIn(join(folder, ".terraform", "terraform.tfstate"))}`;
  if (/\bbackend\s+"?[\w-]+"?\s*\{|^\s*(terraform\s*\{\s*)?cloud\s*\{|"(backend|cloud)"\s*:\s*[{[]/m.test(declared)) {
    return unread("keeps its state in a backend");
  }
  const workspace = process.env.TF_WORKSPACE || textIn(join(folder, ".terraform", "environment")) || "default";
  const path = join(
    folder,
    ...(workspace === "default" ? [] : ["terraform.tfstate.d", workspace]),
    "terraform.tfstate",
  );
  if (textIn(path) === "") return { instances: [] };
  try {
    return { instances: readState(path) };
  } catch (error) {
    if (!(error instanceof Problem)) throw error;
    return unread("has a state that is encrypted or damaged");
  }
}

/** The folder, with what `--state` says is managed. False is `--no-state`. */
export function withState(folder: Neighbours, state: string | false | undefined): Neighbours {
  if (state === undefined && folder.unreadState) {
    throw new Problem(
      `This configuration ${folder.unreadState}, so Drover cannot tell which guests it manages already`,
      "Hand the state over: tofu state pull | drover adopt --state -\nIf nothing has been applied yet, add --no-state.",
    );
  }
  if (!state) return folder;
  const instances: readonly Instance[] = readState(state, "--state");
  if (folder.unreadState && folder.isDestination) return { ...folder, instances };
  // It is the state of another folder, whose blocks stay where they are.
  const declared = new Set([...folder.declared, ...instances.map(({ block }) => block)]);
  return { ...folder, declared, instances: [...folder.instances, ...instances] };
}
