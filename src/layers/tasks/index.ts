// mcp-keel/tasks: the tasks extension, for both roles.
export { type FollowTasksOptions, followTasks, type Started, type TaskError, type Tasks } from './client.ts';
export { type MemoryTaskLimits, memoryTasks } from './memory-store.ts';
export { hasEnded, TASKS_EXTENSION, type Task, type TaskStatus } from './protocol.ts';
export { type ServeTasksOptions, serveTasks, setDefaultTaskStore, type TaskService } from './server.ts';
export { parseStoredTask, type StoredTask, type TaskLeases, type TaskListener, type TaskStore } from './store.ts';
export type { WaitOptions } from './wait.ts';
