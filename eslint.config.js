import js from '@eslint/js';
import { defineConfig, globalIgnores } from 'eslint/config';
import typescript from 'typescript-eslint';
import { importTable } from './scripts/import-table.js';

export default defineConfig(
  globalIgnores(['**/dist/', '.cache/', 'coverage/', '.perdure/']),
  js.configs.recommended,
  typescript.configs.recommended,
  {
    plugins: { perdure: { rules: { 'import-table': importTable } } },
    languageOptions: { globals: { console: 'readonly', process: 'readonly', URL: 'readonly' } },
    rules: { 'perdure/import-table': 'error', eqeqeq: ['error', 'smart'] },
  },
  {
    files: ['**/*.ts'],
    ignores: ['test/**'],
    extends: [typescript.configs.recommendedTypeCheckedOnly],
    languageOptions: { parserOptions: { projectService: true, tsconfigRootDir: import.meta.dirname } },
    rules: {
      // `import { type X }` still loads the module, which would pull zod into the workflow bundle.
      '@typescript-eslint/no-import-type-side-effects': 'error',
      // `async` is how a function that meets an asynchronous interface turns a throw into a rejection.
      '@typescript-eslint/require-await': 'off',
    },
  },
  {
    rules: {
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_', ignoreRestSiblings: true }],
    },
  },
  { files: ['test/**'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
);
