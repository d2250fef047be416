import fast from './jest.config.js';

export default { ...fast, testMatch: ['**/*.slow.ts'], testTimeout: 600_000 };
