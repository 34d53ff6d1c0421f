import {
  chmodSync,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, it } from "vitest";
import { withMirror } from "../../src/cli/install/cli-config.ts";
import { PLATFORM } from "../../src/cli/tools.ts";
import { scratchFolder } from "../support/cleanup.ts";
import { clusterFor } from "../support/cluster.ts";
import { describeEngines } from "../support/engine.ts";
import { cleanEnv, drover, succeed, tool, writeFiles } from "../support/programs.ts";

/** A user with an empty home, and a way to run things as that user. */
function newUser(extra: (home: string) => Record<string, string> = () => ({})) {
  const home = scratchFolder();
  const env = { ...cleanEnv(), HOME: home, ...extra(home) };
  const install = async (...args: string[]) => {
    const exit = await drover(["install", ...args], { env, cwd: home });
    expect(exit.stderr).toBe("");
    return exit.stdout;
  };
  const project = (source: string, version?: string, body = "") => {
    const cwd = scratchFolder();
    const requirement = `{ source = "${source}"${version ? `, version = "${version}"` : ""} }`;
    writeFiles(cwd, { "main.tf": `terraform {\n required_providers {\n proxmox = ${requirement}\n }\n}\n${body}` });
    return cwd;
  };
  return { home, env, install, project };
}

const OWN_METHODS = `# provider_installation { "in a comment"
credentials "example.invalid" { token = "é{" }
provider_installation {
  dev_overrides {
    "example/other" = "/opt/other"
  }
  direct {
    exclude = ["example/*"] // mine
  }
}
`;

describeEngines("drover install", (engine) => {
  it("lets a plain init and apply work, and another build applies no saved plan", async () => {
    const { home, env, install, project } = newUser();
    const { sim, env: login } = await clusterFor({});
    await install();
    const pool = 'resource "proxmox_virtual_environment_pool" "a" { pool_id = "installed" }';
    const options = { cwd: project("drover.local/drover/proxmox", undefined, pool), env: { ...env, ...login } };
    const command = async (...args: string[]) => succeed(await tool(engine.name), args, options);
    const which = async () => (await drover(["which"], options)).stdout;

    // The script is all that the engine sees of a build.
    const [build = ""] = readdirSync(join(home, ".terraform.d/drover/builds"));
    const script = join(home, ".terraform.d/drover/builds", build, "provider/terraform-provider-proxmox");
    writeFileSync(script, readFileSync(script, "utf8").replace(build, "0123456789ab"));
    await command("init");
    await command("plan", "-out=saved");
    expect(await which()).toContain("Drover, build 0123456789ab");

    await install();
    expect(await which()).toMatch(/nothing.*drover install \./s);
    await expect(command("apply", "saved")).rejects.toThrow();
    await install(options.cwd);
    await expect(command("apply", "saved")).rejects.toThrow(/lock file/);
    expect(await sim.call("GET", "/pools")).toEqual([]);

    expect(await which()).toContain(`Drover, build ${build}`);
    await command("init", "-lockfile=readonly");
    await command("apply", "-auto-approve");
    expect(await sim.call("GET", "/pools")).toMatchObject([{ poolid: "installed" }]);
  });

  it("switches a folder that has the real bpg, at its version, and switches it back", async () => {
    const { home, env, install, project } = newUser();
    const files = ["registry.terraform.io", "registry.opentofu.org"].map(
      (host) => `mirror/${host}/bpg/proxmox/0.70.0/${PLATFORM}/terraform-provider-proxmox_v0.70.0`,
    );
    writeFiles(home, {
      ...Object.fromEntries(files.map((file) => [file, "#!/bin/sh\nexit 1\n"])),
      ".terraformrc": `provider_installation {\n filesystem_mirror { path = "${join(home, "mirror")}" }\n}\n`,
    });
    const options = { cwd: project("bpg/proxmox", ">= 0.60", 'data "proxmox_version" "a" {}'), env };
    const command = async (...args: string[]) => succeed(await tool(engine.name), args, options);
    const say = async (...args: string[]) => (await drover(args, options)).stdout;
    const lock = join(options.cwd, ".terraform.lock.hcl");
    await command("init");
    const original = readFileSync(lock, "utf8");

    expect(await say("install", "--as", "bpg/proxmox")).toMatch(/still runs .*bpg\/proxmox 0.70.0.*drover install \./s);
    expect(await say("which")).toContain("not Drover");
    expect(readFileSync(lock, "utf8")).toBe(original);

    await say("install", ".");
    expect(await say("which")).toMatch(/bpg\/proxmox 0.70.0: Drover/);
    await command("validate");
    rmSync(join(options.cwd, ".terraform"), { recursive: true });
    await command("init", "-lockfile=readonly");

    await install("--uninstall", "--as", "bpg/proxmox", options.cwd);
    await command("init");
    expect(readFileSync(lock, "utf8")).toBe(original);
  });

  it("stands in for the peers at the versions that modules ask for, beside the user's own methods", async () => {
    const { home, env, install, project } = newUser();
    writeFiles(home, { ".terraformrc": OWN_METHODS });
    await install("--as", "Telmate/proxmox", "--as", "bpg/proxmox@0.130.4");
    const vm = (cpu: string) => `resource "proxmox_vm_qemu" "a" {\n ${cpu}\n}`;
    for (const [source, version, body] of [
      ["bpg/proxmox", "~> 0.21.0", 'provider "proxmox" {\n virtual_environment {}\n insecure = true\n}'],
      ["registry.terraform.io/bpg/proxmox", "0.130.4", ""],
      ["Telmate/proxmox", "3.0.2-rc04", vm("cpu { cores = 2 }")],
      ["registry.opentofu.org/telmate/proxmox", ">= 2.9.11", vm('cpu = "host"')],
    ] as const) {
      const cwd = project(source, version, body);
      await succeed(await tool(engine.name), ["init"], { cwd, env });
      if (body) await succeed(await tool(engine.name), ["validate"], { cwd, env });
      expect(readFileSync(join(cwd, ".terraform.lock.hcl"), "utf8")).toContain(source.toLowerCase());
    }
  });
});

describe("drover install", () => {
  it("is safe to repeat, and undoes itself to the byte, through a link and with the file's mode", async () => {
    const { home, install } = newUser();
    const [file, original] = [join(home, "dotfiles/rc"), `\uFEFF${OWN_METHODS.replaceAll("\n", "\r\n")}`];
    const theirs = `.terraform.d/plugins/registry.terraform.io/telmate/proxmox/2.9.14/${PLATFORM}/provider`;
    writeFiles(home, { "dotfiles/rc": original, [theirs]: "theirs" });
    chmodSync(file, 0o600);
    symlinkSync(file, join(home, ".tofurc"));

    expect(await install("--as", "telmate/proxmox")).toContain("already has 2.9.14");
    const edited = readFileSync(file, "utf8");
    await install();
    expect(readFileSync(file, "utf8")).toBe(edited);
    await install("--uninstall", "--as", "telmate/proxmox");
    expect(readFileSync(file, "utf8")).toMatch(/^(?!.*telmate).*drover\.local/s);

    expect(JSON.parse(await install("--uninstall", "--json")).done).toMatchObject([
      { action: "Removed" },
      { action: "Restored" },
      { action: "Removed", what: "the Pulumi plugin drover" },
    ]);
    expect(readFileSync(file, "utf8")).toBe(original);
    expect([statSync(file).mode & 0o777, lstatSync(join(home, ".tofurc")).isSymbolicLink()]).toEqual([0o600, true]);
    expect(readFileSync(join(home, theirs), "utf8")).toBe("theirs");
    expect(readdirSync(join(home, ".terraform.d"))).toEqual(["plugins"]);
    expect(await install("--uninstall")).toBe("Nothing was installed.\n");
  });

  it("changes no folder while one of those named cannot switch", async () => {
    const { home, env } = newUser();
    const lock = (version: string) =>
      `provider "registry.terraform.io/bpg/proxmox" {\r\n  version = "${version}"\r\n}\r\n`;
    writeFiles(home, { "new/.terraform.lock.hcl": lock("0.70.0"), "old/.terraform.lock.hcl": lock("0.9.1") });
    const attempt = (...args: string[]) => drover(["install", ...args], { env, cwd: home });

    expect((await attempt("new")).stderr).toContain("--as bpg/proxmox");
    expect((await attempt("--as", "bpg/proxmox", "new", "old")).stderr).toMatch(/0\.9\.1.*from 0\.17\.0/s);
    expect((await attempt("--as", "bpg/proxmox", "new", "none")).stderr).toContain("init");
    expect(readFileSync(join(home, "new/.terraform.lock.hcl"), "utf8")).toBe(lock("0.70.0"));
    await attempt("--as", "bpg/proxmox", "new");
    expect(readFileSync(join(home, "new/.terraform.lock.hcl"), "utf8")).toMatch(/"h1:\S+",\r\n {2}\]\r\n\}\r\n$/);
  });

  it("takes the place of an earlier build, in every stand-in", async () => {
    const { home, install } = newUser();
    const link = (version: string) =>
      join(home, ".terraform.d/plugins/registry.terraform.io/bpg/proxmox", version, PLATFORM);
    writeFiles(home, {
      ".terraform.d/drover/drover": "",
      ".terraform.d/drover/provider/terraform-provider-proxmox": "",
    });
    for (const version of ["0.9.1", "0.130.0"]) {
      mkdirSync(dirname(link(version)), { recursive: true });
      symlinkSync(join(home, ".terraform.d/drover/provider"), link(version));
    }
    await install();
    expect(readdirSync(join(home, ".terraform.d/drover"))).toEqual(["builds"]);
    expect([existsSync(dirname(link("0.9.1"))), existsSync(link("0.130.0"))]).toEqual([false, true]);
  });

  it("does not hide OpenTofu's XDG folder by making ~/.terraform.d", async () => {
    const { home, env, install, project } = newUser((own) => ({ XDG_CONFIG_HOME: join(own, "config") }));
    writeFiles(home, { "config/opentofu/credentials.tfrc.json": "{}" });
    await install();
    await succeed(await tool("tofu"), ["init"], { cwd: project("drover.local/drover/proxmox"), env });
    expect(existsSync(join(home, ".terraform.d"))).toBe(process.platform !== "linux");
  });

  it("leaves a configuration that it cannot read, and says what to add", async () => {
    const { home, install } = newUser();
    writeFiles(home, { ".terraformrc": "provider_installation {\n direct {\n" });
    expect(await install()).toMatch(/was left as it is.*filesystem_mirror/s);
    expect(readFileSync(join(home, ".terraformrc"), "utf8")).toBe("provider_installation {\n direct {\n");
  });

  it.each(["", 'plugin_cache_dir = "/tmp"\n', "# provider_installation {}\n"])("has nothing to add to %j", (text) => {
    expect(withMirror(text, "/plugins", ["a/b/c"])).toBe(text);
  });
});
