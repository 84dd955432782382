/* plugin_host LIBRARY...: opens each in turn, calls its plugin_run if it has one, and closes it. Links no driver. */
#include <dlfcn.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        void *library = dlopen(argv[i], RTLD_NOW | RTLD_LOCAL);
        if (!library) {
            (void)fprintf(stderr, "%s\n", dlerror());
            return 1;
        }
        void (*run)(void) = dlsym(library, "plugin_run");
        if (run)
            run();
        dlclose(library);
    }
    return 0;
}
