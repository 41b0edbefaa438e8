// One suite of scenarios, run for each revision over each binding.
import { describe, onTestFinished } from 'vitest';
import { BINDINGS } from '../../support/bindings.ts';
import { onError } from '../../support/harness.ts';
import { changes } from './scenarios/changes.ts';
import { input } from './scenarios/input.ts';
import { longCalls } from './scenarios/long-calls.ts';
import { negotiation } from './scenarios/negotiation.ts';
import { prompts } from './scenarios/prompts.ts';
import { resources } from './scenarios/resources.ts';
import type { Setting } from './scenarios/setting.ts';
import { tools } from './scenarios/tools.ts';

const SCENARIOS = { tools, resources, prompts, changes, longCalls, input, negotiation };

for (const binding of BINDINGS) {
  describe.each(binding.revisions)(`over ${binding.name}, %s`, (revision) => {
    const setting: Setting = {
      revision,
      since: (first) => revision >= first,
      async connect(server, options) {
        const client = await binding.connect(server, { onError, revisions: [revision], ...options });
        onTestFinished(() => client.close());
        return client;
      },
    };
    for (const [name, scenario] of Object.entries(SCENARIOS)) describe(name, () => scenario(setting));
  });
}
