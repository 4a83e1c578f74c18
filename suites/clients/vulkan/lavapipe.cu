// A kernel doubles the numbers in a buffer that Vulkan exported, and Vulkan reads them back. Needs Mesa's lavapipe.
#include <cstdio>
#include <cstdlib>
#include <vulkan/vulkan.h>

#define REQUIRE(call) ((call) == 0 ? (void)0 : (printf("%s failed\n", #call), exit(1)))

__global__ void twice(int *numbers) { numbers[threadIdx.x] *= 2; }

VkDevice software_device() {
    VkApplicationInfo application = {VK_STRUCTURE_TYPE_APPLICATION_INFO};
    application.apiVersion = VK_API_VERSION_1_1;
    VkInstanceCreateInfo instance_info = {VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, nullptr, 0, &application};
    VkInstance instance;
    REQUIRE(vkCreateInstance(&instance_info, nullptr, &instance));
    VkPhysicalDevice all[16];
    uint32_t count = 16;
    REQUIRE(vkEnumeratePhysicalDevices(instance, &count, all));
    VkPhysicalDeviceProperties properties = {};
    while (count > 0 && properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU) vkGetPhysicalDeviceProperties(all[--count], &properties);
    const char *extension = VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME;
    float priority = 1;
    VkDeviceQueueCreateInfo queue = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, nullptr, 0, 0, 1, &priority};
    VkDeviceCreateInfo device_info = {VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO, nullptr, 0, 1, &queue, 0, nullptr, 1, &extension};
    VkDevice device;
    REQUIRE(vkCreateDevice(all[count], &device_info, nullptr, &device));
    return device;
}

int main() {
    const size_t size = 4 * sizeof(int);
    const auto opaque = VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT;
    VkDevice device = software_device();
    VkExportMemoryAllocateInfo exportable = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, nullptr, opaque};
    VkMemoryAllocateInfo allocation = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &exportable, size, 0};
    VkDeviceMemory memory;
    REQUIRE(vkAllocateMemory(device, &allocation, nullptr, &memory));
    int *numbers;
    REQUIRE(vkMapMemory(device, memory, 0, size, 0, (void **)&numbers));
    for (int i = 0; i < 4; i++) numbers[i] = i + 1;

    cudaExternalMemoryHandleDesc description = {cudaExternalMemoryHandleTypeOpaqueFd, {}, size};
    VkMemoryGetFdInfoKHR request = {VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, nullptr, memory, opaque};
    REQUIRE(PFN_vkGetMemoryFdKHR(vkGetDeviceProcAddr(device, "vkGetMemoryFdKHR"))(device, &request, &description.handle.fd));
    cudaExternalMemoryBufferDesc whole = {0, size};
    cudaExternalMemory_t imported;
    void *buffer;
    REQUIRE(cudaImportExternalMemory(&imported, &description));
    REQUIRE(cudaExternalMemoryGetMappedBuffer(&buffer, imported, &whole));
    twice<<<1, 4>>>((int *)buffer);
    REQUIRE(cudaFree(buffer));
    REQUIRE(cudaDestroyExternalMemory(imported));
    for (int i = 0; i < 4; i++) REQUIRE(numbers[i] - 2 * (i + 1));
}
