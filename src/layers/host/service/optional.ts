import { configError } from '../config/mistakes.ts';

/** Waits for a module that needs optional packages, and names those that a key of the file asks for if one is missing. */
export function withPackages<Module>(key: string, packages: string, loading: Promise<Module>): Promise<Module> {
  return loading.catch((cause) => {
    if ((cause as NodeJS.ErrnoException).code !== 'ERR_MODULE_NOT_FOUND') throw cause;
    throw configError([`keel.${key} needs more packages beside mcp-keel: npm install ${packages}`], cause);
  });
}
