import { createRequire } from "node:module";

// What the Automation API does for an inline program, without the three further commands that it runs after each.
const require = createRequire(createRequire(import.meta.url).resolve("@pulumi/pulumi"));
const { Server, ServerCredentials } = require("@grpc/grpc-js");
const { LanguageServer } = require("./automation/server");
const { LanguageRuntimeService } = require("./proto/language_grpc_pb");

/** Serves a program while `engine` runs, which gets the arguments that lead Pulumi to it. */
export async function withProgram<T>(program: () => unknown, home: string, engine: (args: string[]) => Promise<T>) {
  const server = new Server();
  const run = async () => {
    // A language host would pass this on to the program, where the SDK looks for it.
    process.env.PULUMI_HOME = home;
    return program();
  };
  server.addService(LanguageRuntimeService, new LanguageServer(run));
  const port = await new Promise((resolve, reject) => {
    server.bindAsync("127.0.0.1:0", ServerCredentials.createInsecure(), (error: unknown, bound: number) =>
      error ? reject(error) : resolve(bound),
    );
  });
  try {
    return await engine([`--client=127.0.0.1:${port}`]);
  } finally {
    server.forceShutdown();
  }
}
