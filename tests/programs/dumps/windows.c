/* Faults, and writes its own minidump to the path that it is given. */
#include <windows.h>

#include <dbghelp.h>
#include <stdio.h>

static const char *path;
static MINIDUMP_EXCEPTION_INFORMATION fault;

__declspec(dllexport) void settle(int *total, int amount) {
    *total = amount; // mark: fault
}

void charge(int amount) {
    settle((int *)0x10, amount); // mark: call
}

static DWORD WINAPI write_dump(void *unused) {
    HANDLE file = CreateFileA(path, GENERIC_WRITE, 0, NULL, CREATE_ALWAYS, 0, NULL);
    BOOL done = MiniDumpWriteDump(GetCurrentProcess(), GetCurrentProcessId(), file, MiniDumpNormal, &fault, NULL, NULL);
    CloseHandle(file);
    return !done;
}

static LONG WINAPI on_fault(EXCEPTION_POINTERS *pointers) {
    fault.ThreadId = GetCurrentThreadId();
    fault.ExceptionPointers = pointers;
    WaitForSingleObject(CreateThread(NULL, 0, write_dump, NULL, 0, NULL), INFINITE);
    ExitProcess(0);
}

int main(int count, char **words) {
    path = words[1];
    SetUnhandledExceptionFilter(on_fault);
    charge(42);
    return 1;
}
