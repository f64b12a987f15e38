import { test } from '@playwright/test';

test('ships', async () => console.log(JSON.stringify([1])));
