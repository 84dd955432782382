/* An empty working folder for one test. */
#pragma once

extern char scratch_folder[];

void enter_scratch_folder(void);
void remove_scratch_folder(void);
